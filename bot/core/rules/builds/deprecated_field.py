"""A kustomization uses a field that kustomize has deprecated.

These are `bases`, `imageTags`, `commonLabels`, `patchesStrategicMerge`, `patchesJson6902` and `vars`. They still
work, so this is a warning. The fix moves to the successor, and is offered only if every object stays the same.
`commonLabels` becomes `labels` with `includeSelectors`, since selectors are immutable. `vars` has no fix.

Bad:

    # apps/kustomization.yaml
    commonLabels:  # <- warning, fixable
      team: shop

Good:

    # apps/kustomization.yaml
    labels:
      - includeSelectors: true
        pairs:
          team: shop
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache, partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.kustomization_entries import as_patch_item
from bot.core.fixes.shared_edits import indented
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Scalar, Sequence
from bot.core.source.yaml_edits import last_line, merge_into

_SUCCESSORS = {
    "bases": "resources",
    "imageTags": "images",
    "commonLabels": "labels",
    "patchesStrategicMerge": "patches",
    "patchesJson6902": "patches",
    "vars": "replacements",
}
_mentions_one = lru_cache(maxsize=16384)(re.compile("|".join(_SUCCESSORS), re.IGNORECASE).search)
"""Searching a file is much quicker than parsing it."""


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    layers = {
        layer.file.path: (owner, layer)
        for owner in cluster.kustomizations
        for layer in (owner.built.layout.layers.values() if owner.built else ())
        if layer.file and not layer.file.is_external and _mentions_one(layer.file.text.chars)
    }
    for owner, root in ((owner, layer.root) for owner, layer in layers.values() if layer.root):
        for field, successor in _SUCCESSORS.items():
            if old := root.child(field, any_case=True):
                yield Finding(
                    Consequence.MISTAKE,
                    msg("{} is deprecated", field),
                    old.key_span,
                    owner,
                    field=field,
                    outcome=msg("it works for now, but a later release of Flux will refuse it"),
                    help=msg("use {}", successor),
                    fixes=() if field == "vars" else partial(_fix, field, old, root),
                    is_advice=True,
                )


def _fix(field: str, old: Location, root: Location) -> tuple[Fix, ...]:
    successor = _SUCCESSORS[field]
    present = root.child(successor, any_case=True)
    # Were both kinds of patch renamed at once, the second `patches` would silently replace the first.
    waits = field == "patchesJson6902" and not present and root.child("patchesStrategicMerge", any_case=True)
    reshaping = _reshaping(field, old, root)
    if waits or reshaping is None or old.key is None:
        return ()
    if present is None:
        edits = [Edit(old.file.path, old.key.start, old.key.end, successor), *reshaping]
    else:
        edits = merge_into(old, present, reshaping, first=field == "patchesStrategicMerge")
    return fix_of(msg("use {}", successor), *edits, safe=field in ("bases", "imageTags"))


def _reshaping(field: str, old: Location, root: Location) -> list[Edit] | None:
    """The edits that turn the old value into items of the successor."""
    node, text, path = old.node, old.file.text, old.file.path
    margin = " " * text.column_of(root.node.start)
    if field == "commonLabels" and isinstance(node, Mapping):
        if node.flow:
            opening = Edit(path, node.start, node.start, "[{includeSelectors: true, pairs: ")
            return [opening, Edit(path, node.end, node.end, "}]")]
        dash, ending, end = margin + _list_indent(root), text.ending_near(old.line), text.end_of(old.line)
        head = Edit(path, end, end, f"{ending}{dash}- includeSelectors: true{ending}{dash}  pairs:")
        pairs = range(old.line + 1, last_line(old.file, node) + 1)
        return [head, *indented(old.file, pairs, len(dash) - len(margin) + 2)]
    if field == "commonLabels" or not isinstance(node, Sequence):
        return None
    bare = [item for item in node.items if isinstance(item, Scalar)] if field == "patchesStrategicMerge" else []
    return [edit for item in bare for edit in as_patch_item(old.file, item)]


def _list_indent(root: Location) -> str:
    """How far this file indents its dashes."""
    found = re.search(r"^( *)- ", root.file.text.chars, re.MULTILINE)
    return found[1] if found else "  "


RULE = Rule(
    "deprecated-field",
    msg("A later kustomize will drop it, and Flux brings its own kustomize with each upgrade."),
    cluster=check,
)
