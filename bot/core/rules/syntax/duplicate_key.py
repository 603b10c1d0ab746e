"""A YAML mapping has the same key twice.

Flux names no file, and its line numbers count in a copy that kustomize printed. The usual cause is that children
slipped out from under their parents, as `cpu` and `memory` do from `limits` and `requests`; the fix indents them
again. Two documents with no `---` between them get the separator. A repeat with an equal value is removed, and two
lists are joined.

Bad:

    # apps/probe.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: probe, namespace: default}
    spec:
      containers:
        - name: probe
          image: example.com/probe:1
          resources:
            limits:
            cpu: 500m  # <- error, fixable
            requests:
            cpu: 100m

Good:

    @@ apps/probe.yaml
    -        cpu: 500m
    +          cpu: 500m
             requests:
    -        cpu: 100m
    +          cpu: 100m
"""

from bot.core.message import msg
from bot.core.rules.rule import Rule
from bot.core.rules.shared.broken_yaml import duplicate_keys

RULE = Rule(
    "duplicate-key",
    msg("kustomize refuses a repeated key, and names neither the file nor its line."),
    failure=duplicate_keys,
)
