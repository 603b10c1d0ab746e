"""An object is in a namespace that nothing creates, or a HelmRelease installs into one.

`targetNamespace` does not create a namespace, and `createNamespace` does not create the `storageNamespace`. Namespaces
are often made by hand or by a chart, so this needs evidence: a Namespace with a similar name, a Namespace in an
unlisted file, or a change that removes the Namespace while objects remain in it.

It is a warning if a change starts to use the namespace in a cluster that keeps all its others in Git, or if another
cluster that applies the same file has the namespace. `.preflux.yaml` can list a namespace under `external`.

Bad:

    # apps/namespace.yaml
    apiVersion: v1
    kind: Namespace
    metadata: {name: billing}

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: biling}  # <- error, fixable

Good:

    @@ apps/account.yaml
    -metadata: {name: reporter, namespace: biling}
    +metadata: {name: reporter, namespace: billing}
"""

from __future__ import annotations

from functools import partial

from bot.core.message import msg
from bot.core.rules.references.support.dangling import absent_targets
from bot.core.rules.references.support.refs import namespace_refs_of
from bot.core.rules.references.support.since_base import broken_by, lacking_in_new_clusters
from bot.core.rules.rule import Rule

RULE = Rule(
    "undefined-namespace",
    msg("Flux creates no namespace by itself, and one such object holds up all that is deployed with it."),
    cluster=partial(absent_targets, namespace_refs_of),
    change=partial(broken_by, namespace_refs_of),
    fleet_change=partial(lacking_in_new_clusters, namespace_refs_of),
)
