"""What a change's base already runs is the best evidence for a version that is not stated."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet


def with_evidence_of(base: Fleet, head: Fleet) -> Fleet:
    before = {each.name: each for each in base.affected}

    def informed(cluster: Cluster) -> Cluster:
        if not (earlier := before.get(cluster.name)):
            return cluster
        installation = cluster.installation.after(earlier.installation, cluster.objects, earlier.objects)
        is_same = installation.releases == cluster.installation.releases
        return cluster if is_same else replace(cluster, installation=installation)

    return replace(head, affected=tuple(map(informed, head.affected)))
