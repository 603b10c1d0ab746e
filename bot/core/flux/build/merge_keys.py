"""For any strategic patch, kustomize parses all of Kubernetes' OpenAPI document. It needs only the merge keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from bot.core.flux.build.layout import PATCH_FIELDS, PLUGIN_FIELDS, Layout, Step, stage
from bot.core.source.tree import Blob, File, Tree, clamp

SCHEMA_PATH = Path(__file__).with_name("merge_keys.json")
_SCHEMA, _STAGED_AS = Blob(SCHEMA_PATH.read_bytes), "./.preflux-merge-keys.json"


def stage_with_merge_keys(
    layout: Layout, steps: Sequence[Step], contents: Mapping[str, bytes], *, with_origins: bool
) -> Tree:
    """As `stage`, but with a small OpenAPI document. kustomize gives the same bytes, several times as fast.

    For any strategic patch it would parse all of Kubernetes' document, of which it needs only the merge keys.
    """
    if not _needs_only_merge_keys(layout, steps):
        return stage(layout, steps, contents, with_origins=with_origins)
    choice = Step(layout.directory, "openapi", None, is_item=False, staged={"path": _STAGED_AS})
    name = clamp(f"{layout.directory}/{_STAGED_AS}")
    staged = stage(layout, [*steps, choice], contents, with_origins=with_origins)
    return Tree({**staged.files, name: File(name, _SCHEMA)})


def _needs_only_merge_keys(layout: Layout, steps: Sequence[Step]) -> bool:
    fields = {step.field for step in steps}
    if "openapi" in fields or fields.isdisjoint(PATCH_FIELDS + PLUGIN_FIELDS):
        return False
    # A comment on a field can name a definition of the whole document.
    texts = (layout.artifact.files[name].blob.data for step in steps for name in step.reads)
    return not any(b"definitions/io.k8s." in text for text in texts)
