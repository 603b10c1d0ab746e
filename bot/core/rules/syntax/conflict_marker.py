"""A merge conflict was committed with its markers.

kustomize reports it as `could not find expected ':'`. Only a person knows which side is right, so there is no fix.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
    <<<<<<< HEAD  # <- error
      mode: quiet
    =======
      mode: loud
    >>>>>>> feature

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: loud
"""

from bot.core.message import msg
from bot.core.rules.rule import Rule
from bot.core.rules.shared.broken_yaml import conflict_markers

RULE = Rule(
    "conflict-marker",
    msg("Git's conflict markers are not YAML, so Flux deploys neither this file nor those that go with it."),
    failure=conflict_markers,
)
