"""Changes to live objects: what a real API server refuses, and what preflux says."""
