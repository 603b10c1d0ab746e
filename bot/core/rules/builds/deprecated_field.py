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
from functools import partial

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.memo import once_for_each
from bot.core.message import msg
from bot.core.rules.builds.support.entries import as_patch_item, indented
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Mapping, Scalar, Sequence
from bot.core.source.tree import Blob
from bot.core.source.yaml_edits import last_line, merge_into

_SUCCESSORS = {
    "bases": "resources",
    "imageTags": "images",
    "commonLabels": "labels",
    "patchesStrategicMerge": "patches",
    "patchesJson6902": "patches",
    "vars": "replacements",
}
_ANY_OF_THEM = re.compile("|".join(_SUCCESSORS), re.IGNORECASE)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    layers = {
        layer.file.path: (owner, layer, layer.file)
        for owner in cluster.kustomizations
        for layer in (owner.built.layout.layers.values() if owner.built else ())
        if layer.file and not layer.file.is_foreign
    }
    for owner, layer, file in layers.values():
        if not _may_have_one(file.blob) or (root := layer.root) is None:
            continue
        for field, successor in _SUCCESSORS.items():
            if old := root.child(field, any_case=True):
                yield Finding(
                    Consequence.MISTAKE,
                    msg("{} is deprecated", field),
                    old.key_span,
                    owner,
                    field=field,
                    help=msg("use {}", successor),
                    fixes=() if field == "vars" else partial(_fix, field, old, root),
                )


@once_for_each
def _may_have_one(blob: Blob) -> bool:
    """It spares parsing the file."""
    return _ANY_OF_THEM.search(blob.text.chars) is not None


def _fix(field: str, old: Location, root: Location) -> tuple[Fix, ...]:
    edits = _migration(field, old, root.child(_SUCCESSORS[field], any_case=True), root)
    return fix_of(msg("use {}", _SUCCESSORS[field]), *edits, safe=field in ("bases", "imageTags"))


def _migration(field: str, old: Location, present: Location | None, root: Location) -> list[Edit]:
    # Were both kinds of patch renamed at once, the second `patches` would silently replace the first.
    waits = field == "patchesJson6902" and not present and root.child("patchesStrategicMerge", any_case=True)
    reshaping = _reshaping(field, old, root)
    if waits or reshaping is None or old.key is None:
        return []
    if present is None:
        return [Edit(old.file.path, old.key.start, old.key.end, _SUCCESSORS[field]), *reshaping]
    return merge_into(old, present, reshaping, first=field == "patchesStrategicMerge")


def _reshaping(field: str, old: Location, root: Location) -> list[Edit] | None:
    """The edits that turn the old value into items of the successor."""
    node, text, path = old.node, old.file.text, old.file.path
    margin = " " * text.column_of(root.node.start)
    if field == "commonLabels" and isinstance(node, Mapping):
        if node.flow:
            return [
                Edit(path, node.start, node.start, "[{includeSelectors: true, pairs: "),
                Edit(path, node.end, node.end, "}]"),
            ]
        dash, ending, end = margin + _list_indent(root), text.ending_near(old.line), text.end_of(old.line)
        head = Edit(path, end, end, f"{ending}{dash}- includeSelectors: true{ending}{dash}  pairs:")
        return [
            head,
            *indented(old.file, range(old.line + 1, last_line(old.file, node) + 1), len(dash) - len(margin) + 2),
        ]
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
    msg("A later kustomize will drop it, and the controller's is upgraded with Flux."),
    cluster=check,
)
