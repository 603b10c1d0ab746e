"""The change touches something that preflux could not check, and `.preflux.yaml` has `strict: true`.

It is for teams that merge on a green check without reading. What was out of sight before, and is left alone, is not
reported. [The manual](coverage.md#not-checked) lists what counts as not checked.

Before:

    # .preflux.yaml
    strict: true

    # apps/queue.yaml
    apiVersion: example.com/v1
    kind: Queue
    metadata: {name: orders, namespace: default}
    spec:
      size: 1

Bad:

    @@ apps/queue.yaml
    -  size: 1
    +  size: 2  # <- error

Good:

    @@ apps/queue.yaml
    -  size: 2
    +  size: 2  # preflux: ignore[unchecked-change] tried on staging
"""

from bot.core.message import msg
from bot.core.rules.rule import Rule

# It has no hook: only once all other rules have run does the analysis know what was not checked.
RULE = Rule(
    "unchecked-change", msg("This repository asks that a check pass only if preflux could examine the whole change.")
)
