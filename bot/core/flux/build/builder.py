"""Builds a Kustomization. kustomize stops at its first error, so each cause is left out until the rest builds."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from bot.core.errors import LimitError
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.layout import (
    FILE_NAMES,
    GENERATOR_FIELDS,
    PATCH_FIELDS,
    RESOURCE_FIELDS,
    Blocker,
    Layout,
    Obstacle,
    Step,
    first_document,
)
from bot.core.flux.build.planner import Fetcher, plan
from bot.core.flux.build.result import BlockedStep, BrokenDocument, BuildFault, Built, FailedStep, Printed
from bot.core.source.document import Document, Problem, read_documents
from bot.core.source.keys import non_string_keys, repeated_keys
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, is_within, parent
from bot.core.source.values import Data, text_at

MAX_FAILED_STEPS = 25
MAX_SUSPECTS = 50
"""Of documents with repeated keys, or keys that are not strings. Testing one takes a build."""
MAX_PLUGIN_NESTING = 2

_ANCHOR = re.compile(r"[\s\[{,]&[\w-]+\s")
_READS_YAML = RESOURCE_FIELDS + PATCH_FIELDS
_NO_TARGET = re.compile(
    "no matches for Id|failed to find unique target|nothing selected by|does not match a config with"
    "|cannot merge or replace|cannot be mapped to a field"
)
_NO_FIELD = re.compile("missing path|nonexistent key|missing value|unable to find field|is missing for|invalid index")
_PLAIN_WORDS = re.compile(r"(?:[a-z ]|'.')+")
_NO_IDENTITY = re.compile("missing (kind|metadata|Resource metadata)")
_BAD_KEY = re.compile("already defined at line|unsupported type: map|invalid map key|duplicate merge key")

_Matcher = Callable[[Printed], bool]


# Leaving these out takes objects away, or leaves a value that was valid before.
_HARMLESS = (*RESOURCE_FIELDS, "generators", "images", "imageTags", "replicas", "helmCharts", "helmGlobals")


def build(
    kustomize: Kustomize, artifact: Tree, directory: str, spec: Data, nesting: int = 0, fetcher: Fetcher | None = None
) -> Built:
    """With no fetcher, remote entries are left out."""
    layout = plan(artifact, directory, spec, partial(_build_plugin_configurations, kustomize, nesting), fetcher)
    for file in layout.files.values():
        # kustomize would expand a bomb of aliases until memory runs out. It takes several anchors to make one.
        if file.path.endswith(YAML_SUFFIXES) and len(_ANCHOR.findall(file.text.chars)) > 2:
            _refuse_if_past_limit(file, *file.blob.documents)
    return _Builder(kustomize, layout).finish()


def _build_plugin_configurations(
    kustomize: Kustomize, nesting: int, artifact: Tree, directory: str
) -> list[Data] | None:
    if nesting >= MAX_PLUGIN_NESTING:
        return None
    built = build(kustomize, artifact, directory, {}, nesting + 1)
    # `kustomize build` does not print what is marked `local-config`, but it would use that as a plugin.
    if built.faults or built.unseen or any(b"/local-config" in file.blob.data for file in built.layout.files.values()):
        return None
    return [printed.data for printed in built.printed]


class _Builder:
    def __init__(self, kustomize: Kustomize, layout: Layout) -> None:
        self._kustomize, self._layout = kustomize, layout
        self._steps = [step for step in layout.steps if not step.obstacle]
        self._set_aside = [step for step in layout.steps if step.obstacle]
        self._replacements: dict[tuple[str, Document], str] = {}
        self._faults: list[BuildFault] = []
        self._unseen: list[BlockedStep] = []

    def finish(self) -> Built:
        layout = self._layout
        for step, obstacle in [(None, layout.obstacle), *((step, step.obstacle) for step in self._set_aside)]:
            if obstacle:
                self._record(step, obstacle)
        result = () if layout.obstacle else self._render()
        printed = self._recover() if isinstance(result, str) else result
        broken = [fault for fault in self._faults if isinstance(fault, BrokenDocument)]
        in_doubt = _doubted(layout, printed, self._set_aside, broken)
        return Built(layout, (*self._steps,), self._contents(), printed, (*self._faults,), (*self._unseen,), in_doubt)

    def _record(self, step: Step | None, obstacle: Obstacle) -> None:
        fault: BuildFault | None = BlockedStep(step, obstacle)
        if obstacle.blocker is Blocker.UNREADABLE:
            file = self._layout.artifact.files[obstacle.name]
            is_kustomization = obstacle.name.rpartition("/")[2] in FILE_NAMES
            documents = [first_document(file)] if is_kustomization else file.blob.documents
            if broken := next((document for document in documents if document and document.problem), None):
                fault = _refused(self._kustomize, file, broken, None if is_kustomization else step)
        if fault is None or obstacle.blocker in (Blocker.REMOTE, Blocker.UNSEEN):
            self._unseen.append(BlockedStep(step, obstacle))
        else:
            self._faults.append(fault)

    def _recover(self) -> tuple[Printed, ...]:
        """Find every cause of a failed build, and render what remains."""
        self._set_aside_charts()
        suspects = self._replace_bad_documents()
        result = self._render()
        for _ in range(MAX_FAILED_STEPS):
            if not isinstance(result, str) or not self._set_aside_culprit(result):
                break
            result = self._render()
        else:
            self._unseen.append(BlockedStep(None, Obstacle(Blocker.UNSEEN, self._layout.directory)))
        if isinstance(result, str):
            return ()
        # Bad keys do no harm in some places, so each such document is put back alone to see whether it fails.
        for step, name, document in suspects[:MAX_SUSPECTS]:
            replacement = self._replacements.pop((name, document))
            if complaint := self._kustomize.run(self._layout, self._steps, self._contents()):
                self._replacements[name, document] = replacement
                self._faults.append(BrokenDocument(self._layout.artifact.files[name], document, complaint, step))
        if suspects[MAX_SUSPECTS:]:
            self._unseen.append(BlockedStep(None, Obstacle(Blocker.UNSEEN, self._layout.directory)))
        final = self._render()
        return result if isinstance(final, str) else final

    def _set_aside_charts(self) -> None:
        """With no kustomization, Flux reads every YAML file. Of a chart, only its Chart.yaml is reported."""
        scanned = {step.reads[0]: step for step in self._steps if step.is_scanned and step.reads}
        charts = [name for name in scanned if f"/{name}".endswith("/Chart.yaml")]
        for name, step in scanned.items():
            if any(is_within(name, parent(chart)) and name != chart for chart in charts):
                self._steps.remove(step)
                self._set_aside.append(step)

    def _replace_bad_documents(self) -> list[tuple[Step, str, Document]]:
        """Removes documents that do not parse, and rewrites those with bad keys. Returns the latter."""
        suspects = []
        files = self._layout.artifact.files
        reads = [(step, name) for step in self._steps if step.field in _READS_YAML for name in step.reads]
        for step, name, document in ((*each, part) for each in reads for part in files[each[1]].blob.documents):
            if (name, document) in self._replacements:
                continue
            if document.problem and step.field in RESOURCE_FIELDS:
                if fault := _refused(self._kustomize, files[name], document, step):
                    self._faults.append(fault)
                    self._replacements[name, document] = ""
            elif repeated_keys(document.root) or non_string_keys(document.root):
                has_collection_key = any(pair.name is None for pair in non_string_keys(document.root))
                self._replacements[name, document] = (
                    "" if has_collection_key else as_json(to_data(document.root)).decode()
                )
                suspects.append((step, name, document))
        return suspects

    def _set_aside_culprit(self, complaint: str) -> bool:
        """Bisects for the first step with which the error appears. False if it appears with no step at all."""
        steps, contents = self._steps, self._contents()
        count = bisect_left(
            range(len(steps)), True, key=lambda n: self._kustomize.run(self._layout, steps[:n], contents) == complaint
        )
        if count == 0:
            self._faults.append(FailedStep(None, complaint))
            return False
        culprit = steps.pop(count - 1)
        if not self._is_follow_on_error(culprit, complaint):
            explain = _broken_patches if culprit.field in PATCH_FIELDS else _broken_manifests
            broken = explain(self._kustomize, self._layout.artifact, culprit, complaint)
            self._faults += list(broken) or [FailedStep(culprit, complaint)]
        self._set_aside.append(culprit)
        return True

    def _is_follow_on_error(self, culprit: Step, complaint: str) -> bool:
        """Whether it fails only because an earlier step was left out, as a patch does when its target is gone."""
        layout = self._layout
        is_component = layout.layers[culprit.directory].is_component
        in_reach = layout.steps if is_component else layout.below(culprit.directory)
        earlier = set(layout.steps[: layout.steps.index(culprit)]).intersection(in_reach)
        absent = earlier.intersection(self._set_aside)
        cleaned = {name for name, _ in self._replacements}
        if _NO_TARGET.search(complaint):
            return bool(absent) or any(cleaned.intersection(step.reads) for step in earlier)
        return _NO_FIELD.search(complaint) is not None and any(step.field not in RESOURCE_FIELDS for step in absent)

    def _contents(self) -> dict[str, bytes]:
        contents = {}
        for name in {name for name, _ in self._replacements}:
            file = self._layout.artifact.files[name]
            parts = [
                self._replacements.get((name, part), file.text.chars[part.start : part.end])
                for part in file.blob.documents
            ]
            contents[name] = "---\n".join(part for part in parts if part.strip()).encode()
        return contents

    def _render(self) -> tuple[Printed, ...] | str:
        return self._kustomize.render(self._layout, self._steps, self._contents())


def _refuse_if_past_limit(file: File, *documents: Document) -> None:
    for problem in (each.problem for each in documents if each.problem and each.problem.past_limit):
        raise LimitError(f"{file.path} is past a limit: {problem.message}")


def _broken_patches(kustomize: Kustomize, artifact: Tree, step: Step, complaint: str) -> Iterable[BuildFault]:
    """The documents of a failed patch whose YAML is broken."""
    files = [artifact.files[name] for name in step.reads]
    parts = [(file, document) for file in files for document in file.blob.documents]
    if not files and step.location:
        text = step.location.nearest(("patch",), any_case=True)
        parts = [(text.file, document) for document in text.embedded()]
    return [
        BrokenDocument(file, document, complaint, step)
        for file, document in parts
        if (document.problem and _refused(kustomize, file, document, step))
        or (_BAD_KEY.search(complaint) and (repeated_keys(document.root) or non_string_keys(document.root)))
    ]


def _broken_manifests(kustomize: Kustomize, artifact: Tree, step: Step, complaint: str) -> Iterable[BuildFault]:
    """Where the two parsers differ: kustomize reads only a part of a document, or refuses one that we can read."""
    for name in step.reads if step.field in RESOURCE_FIELDS else ():
        file = artifact.files[name]
        for document in file.blob.documents:
            if document.problem and _NO_IDENTITY.search(complaint) and not _refused(kustomize, file, document, step):
                yield BrokenDocument(file, document, complaint, step)
            if not document.root or "MalformedYAMLError" not in complaint:
                continue
            data = file.text.chars[document.start : document.end].encode()
            said = kustomize.syntax_complaint(data, file.path, is_kustomization=False) or ""
            if found := re.search(r"yaml: (?:line (\d+): )?(.*?)(?: in File: .*)?$", said):
                offset = file.text.start_of(file.text.line_of(document.start) + int(found[1] or 1) - 1)
                problem = Problem(
                    found[2] if _PLAIN_WORDS.fullmatch(found[2]) else "kustomize refuses it", offset, offset
                )
                yield BrokenDocument(file, replace(document, root=None, problem=problem), said, step)


def _refused(kustomize: Kustomize, file: File, document: Document, step: Step | None) -> BrokenDocument | None:
    """No two YAML parsers agree everywhere, so a syntax error stands only if kustomize sees one too."""
    _refuse_if_past_limit(file, document)
    whole = step is None or not file.blob.editable
    data = file.blob.data if whole else file.text.chars[document.start : document.end].encode()
    complaint = kustomize.syntax_complaint(data, file.path, is_kustomization=step is None)
    return BrokenDocument(file, document, complaint, step) if complaint else None


def _doubted(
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
