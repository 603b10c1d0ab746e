"""Changes to live objects: what a real API server refuses, and what preflux says.

An edit counts if the server creates its result as a new object. It is then tried in both directions: one side is
created, and the other is dry-run over it. preflux gets the two sides as a base and a head.

Requests go straight to the server, without Flux's normalisation. Helm's upgrades, and fields that another manager owns,
are not measured. There is no seed, so the rules were corrected on these very updates.
"""
