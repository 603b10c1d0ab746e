"""A file that Flux reads is not valid YAML.

Parsers report where they gave up, which is often not where the mistake is. If moving a few lines repairs the
document, the finding stands on those lines, and the fix moves them. A parent key whose line was lost is put back. A
value that needs quotes gets them, and a key its colon or the space after it.

A move is a safe fix only if no other reading is likely and no line of a value's text moves. A key that is put back is
never safe. A document that has another syntax error besides its indentation gets no move.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: quiet
       level: low  # <- error, fixable

Good:

    @@ apps/settings.yaml
    -   level: low
    +  level: low
"""

from bot.core.message import msg
from bot.core.rules.rule import Rule
from bot.core.rules.shared.broken_yaml import syntax_errors

RULE = Rule(
    "yaml-syntax", msg("One file that Flux cannot read holds up all that is deployed with it."), failure=syntax_errors
)
