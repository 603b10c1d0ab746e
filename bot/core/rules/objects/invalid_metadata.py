"""The Kubernetes API server refuses an object's annotations or finalizers, or a field such as `managedFields`.

An annotation's key has the form of a label's, its value is a string, and all of them together hold at most 256 KiB.
A manifest that was copied from a cluster must lose its `managedFields`. Its `uid` and `resourceVersion` are warnings,
since they pass for as long as they match the live object.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
      managedFields:  # <- error, fixable
        - manager: kubectl
          operation: Update

Good:

    @@ apps/account.yaml
    -  managedFields:
    -    - manager: kubectl
    -      operation: Update
"""

from __future__ import annotations

from bot.core.kube.violation import Topic
from bot.core.message import msg
from bot.core.rules.objects.support.built_in_findings import check_for
from bot.core.rules.rule import Rule

RULE = Rule(
    "invalid-metadata",
    msg("The API server checks the metadata of every kind, custom ones too."),
    invalid=check_for(Topic.METADATA),
)
