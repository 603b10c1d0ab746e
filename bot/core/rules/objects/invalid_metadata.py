"""An object of any kind has annotations, finalizers or server-kept fields that the API server refuses.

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

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import Topic
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.rules.objects.support.built_in import built_in_findings
from bot.core.rules.rule import Rule


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    return (finding for _, finding in built_in_findings(Topic.METADATA, rendered, cluster, fleet))


RULE = Rule(
    "invalid-metadata", msg("The API server checks the metadata of every kind, custom ones too."), invalid=check
)
