"""An object is in a namespace that nothing creates, or a HelmRelease installs into one.

`targetNamespace` does not create a namespace. Many are made by hand or by a chart, so this needs evidence: a Namespace
under a near spelling, one in an unlisted file, or a change that removes it while objects remain in it.

Bad:

    # apps/namespace.yaml
    apiVersion: v1
    kind: Namespace
    metadata: {name: billing}

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: biling}

Good:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: billing}
"""

from __future__ import annotations

from functools import partial

from bot.core.flux.fleet import Cluster
from bot.core.message import msg
from bot.core.rules.references.support.census import census_of
from bot.core.rules.references.support.dangling import check_change, check_cluster
from bot.core.rules.references.support.links import Link
from bot.core.rules.rule import Rule


def _homes(cluster: Cluster) -> list[Link]:
    return census_of(cluster).namespace_links


RULE = Rule(
    "undefined-namespace",
    msg("Flux creates no namespace by itself, and one object without its namespace stops a whole Kustomization."),
    cluster=partial(check_cluster, _homes),
    fleet_change=partial(check_change, _homes),
)
