"""A YAML key is a number, a boolean, a date or a collection, such as the port in `9000: default/app:80`.

Objects pass through JSON, whose keys are strings. Old kustomize releases converted them. The fix adds quotes.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      9000: default/app:80  # <- error, fixable

Good:

    @@ apps/settings.yaml
    -  9000: default/app:80
    +  "9000": default/app:80
"""

from bot.core.message import msg
from bot.core.rules.rule import Rule
from bot.core.rules.shared.broken_yaml import keys_that_are_not_strings

RULE = Rule(
    "non-string-key",
    msg("kustomize turns every object into JSON, where a key must be a string."),
    failure=keys_that_are_not_strings,
)
