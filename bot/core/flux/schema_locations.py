"""Looks up the kinds that nothing in a cluster defines."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.flux.fleet import Cluster
from bot.core.remote.remote import Remote
from bot.core.source.tree import Tree


def with_located_schemas(cluster: Cluster, locations: Sequence[str], tree: Tree, remote: Remote) -> Cluster:
    return cluster
