"""Spots the commits that cannot change a verdict."""

from __future__ import annotations

import posixpath

from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.source.tree import YAML_SUFFIXES, Tree, is_within, parent

_ALWAYS_READ = (*FILE_NAMES, ".sourceignore")


def may_change(result: TreeResult, tree: Tree) -> bool:
    """False if `tree` differs from the one last analysed only in files that nothing reads, such as docs and scripts."""
    earlier = result.fleet.tree
    if (tree.links, tree.unseen, set(tree.directories)) != (earlier.links, earlier.unseen, set(earlier.directories)):
        return True
    # Any file that comes or goes may be the one that a broken build misses.
    if tree.files.keys() != earlier.files.keys() and any(cluster.failures for cluster in result.fleet.affected):
        return True
    charts = [parent(name) for name in tree.files if posixpath.basename(name) == "Chart.yaml"]
    return any(
        name.endswith(YAML_SUFFIXES)
        or posixpath.basename(name) in _ALWAYS_READ
        or any(name in cluster.files or name in cluster.tracker.read for cluster in result.fleet.affected)
        or any(is_within(name, chart) for chart in charts)
        for name in {*tree.changed_since(earlier), *earlier.changed_since(tree)}
    )
