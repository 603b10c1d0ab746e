"""Which objects may differ from Flux's, because a step was set aside or a document cleaned. They prove no error."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from bot.core.flux.build.layout import GENERATOR_FIELDS, PATCH_FIELDS, RESOURCE_FIELDS, Layout, Step
from bot.core.flux.build.result import BrokenDocument, Printed
from bot.core.source.document import Document, read_documents
from bot.core.source.nodes import to_data
from bot.core.source.values import text_at

_Matcher = Callable[[Printed], bool]

# Leaving these out takes objects away, or leaves a value that was valid before.
_HARMLESS = (*RESOURCE_FIELDS, "generators", "images", "imageTags", "replicas", "helmCharts", "helmGlobals")


def doubted(
    layout: Layout, printed: Sequence[Printed], set_aside: Sequence[Step], broken: Sequence[BrokenDocument]
) -> frozenset[int]:
    """The positions of the objects that a step which was left out, or a rewritten document, may change."""
    matchers = [matches for step in set_aside for matches in _affected_by(layout, step)]
    matchers += [_named_as(fault.document) for fault in broken if fault.document.root]
    return frozenset(position for position, each in enumerate(printed) if any(matches(each) for matches in matchers))


def _affected_by(layout: Layout, step: Step) -> Iterator[_Matcher]:
    if step.field in _HARMLESS:
        return
    if step.field in GENERATOR_FIELDS:
        yield _named("ConfigMap" if step.field == "configMapGenerator" else "Secret", text_at(step.value, "name"))
    elif step.field in PATCH_FIELDS and (kind := text_at(step.value, "target", "kind")).isalnum():
        name = text_at(step.value, "target", "name")
        yield _named(kind, name if re.fullmatch(r"[\w-]+", name) else "")
    elif step.field in PATCH_FIELDS and (documents := _untargeted_patches(layout, step)):
        yield from map(_named_as, documents)
    elif step.directory == layout.directory or layout.layers[step.directory].is_component:
        yield lambda _: True
    else:
        reach = {name for below in layout.below(step.directory) for name in below.reads}
        yield lambda printed: not printed.origin or printed.origin in reach


def _untargeted_patches(layout: Layout, step: Step) -> list[Document]:
    """The documents of a patch that name their own targets, if all can be read."""
    if step.obstacle or (isinstance(step.value, dict) and step.value.get("target")):
        return []
    documents = [document for name in step.reads for document in layout.artifact.files[name].blob.documents]
    documents = documents or list(read_documents(text_at(step.value) or text_at(step.value, "patch")))
    return [] if any(document.problem for document in documents) else [each for each in documents if each.root]


def _named_as(document: Document) -> _Matcher:
    data = to_data(document.root)
    kind = text_at(data, "kind")
    return _named("", "") if kind.endswith("List") else _named(kind, text_at(data, "metadata", "name"))


def _named(kind: str, name: str) -> _Matcher:
    """A prefix, a suffix or a hash may have been added to the name."""
    return lambda printed: kind in ("", printed.data.get("kind")) and name in text_at(printed.data, "metadata", "name")
