"""Keeps the values of Secrets out of a report, and out of the files that a fix writes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.analysis.redaction import masks
from bot.core.analysis.redaction.comparison import pieces_of
from bot.core.analysis.redaction.fields import Hidden, hidden_fields, hidden_keys, is_meant_as_secret, text_of
from bot.core.analysis.redaction.files import Files
from bot.core.analysis.redaction.flow import Flow
from bot.core.analysis.redaction.heuristics import is_distinctive
from bot.core.analysis.redaction.lines import around_edits
from bot.core.analysis.redaction.masks import MASK, Mask, SecretMatcher
from bot.core.analysis.redaction.object_redactor import ObjectRedactor, by_place
from bot.core.analysis.redaction.secret_values import SecretValues
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import ClusterSummary, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.memo import grouped
from bot.core.message import Message
from bot.core.rules.finding import Finding
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text
from bot.core.source.tree import Blob, File
from bot.core.source.values import leaves, mapping_at

_BYTES = re.compile(r"\[\d+( \d+)+\]")


class _Unedited(NamedTuple):
    """What a file shows before a fix is made."""

    lines: set[str]
    folded: str
    keyless_values: SecretMatcher
    """A colon after such a value would make a key of it, and keys are shown."""


class Secrets:
    def __init__(self, head: Fleet, base: Fleet | None = None) -> None:
        self.tree, self._locate, fleets = head.tree, head.locate, [head, base] if base else [head]
        self._fleets, self._clusters = fleets, [cluster for fleet in fleets for cluster in fleet.affected]
        self._releases = {each.declaration: each for cluster in self._clusters for each in cluster.releases}
        self._files = files = Files(fleets)
        self._flow, self._is_public = Flow(self._releases, files), files.is_public
        self._values = SecretValues(self._clusters, files, self._flow)
        self.lines = cache(self._lines)
        """The lines of a file, without their endings, as they may be shown."""
        # Many findings share a file, an object or a build, so each of these is worked out once.
        self._in_file = cache(lambda file: masks.rare({it.value for it in files.entries(file)}, files.is_public))
        self._given_values = cache(lambda path: masks.after_keys(self._given_in.get(path, ())))
        self._in_output, self._read_by = cache(self._mask_of_output), cache(self._secret_files_of)
        self._values_in, self._unedited = cache(self._values_of_object), cache(self._before_edits)
        self._by_id = cache(self._objects_by_id)

    def finding(self, finding: Finding, file: File | None = None) -> Finding:
        """With its words masked. `file` holds its span, if the head's tree does not."""
        file = file or self.tree.files.get(finding.span.path)
        own = self._own_values(finding, file)
        in_words = self._mask(own, file)
        # A program's message may quote anything that the build read.
        in_output = self._in_output(self._read_for(finding, file)) if finding.flux_says else str

        def mask(text: str) -> str:
            is_output = " " in text and text in finding.flux_says
            return in_words(in_output(text) if is_output else text)

        def message(words: Message) -> Message:
            # A number is not quoted, so `masked` does not see it.
            return Message(tuple(MASK if each in own else each for each in words.masked(mask).parts))

        return replace(
            finding,
            place=finding.span,
            message=message(finding.message),
            label=finding.label and message(finding.label),
            outcome=finding.outcome and message(finding.outcome),
            flux_says=in_words(in_output(finding.flux_says)),
            notes=tuple(map(message, finding.notes)),
            help=finding.help and message(finding.help),
            example=mask(finding.example),
            doubts=tuple(map(message, finding.doubts)),
            fixes=finding.fixes and (lambda: tuple(replace(it, title=message(it.title)) for it in finding.candidates)),
        )

    def message(self, words: Message) -> Message:
        """For a message that is not about one object."""
        return words.masked(lambda text: self.name(text))  # a message that quotes nothing needs no mask

    @cached_property
    def name(self) -> Mask:
        return cache(self._mask(frozenset(), None))

    def summary(self, summary: ClusterSummary, paths: Iterable[str]) -> ClusterSummary:
        """Masked for the cache, with what is needed to mask the files at `paths` without the cluster's objects."""
        masked_lines = []
        for file in filter(None, map(self.tree.files.get, sorted({*paths, *self._given_in}))):
            shown, by_file_alone = self.lines(file.path, file.text), self._files.lines(file.path, file.text)
            masked_lines += [(file.path, at + 1, line) for at, line in enumerate(shown) if line != by_file_alone[at]]
        unrendered = (replace(it, name=self.name(it.name), lack=self.message(it.lack)) for it in summary.unrendered)
        return replace(
            summary,
            gaps=tuple(replace(gap, reason=self.message(gap.reason)) for gap in summary.gaps),
            assumptions=tuple(map(self.message, summary.assumptions)),
            unrendered=tuple(unrendered),
            masked_lines=tuple(masked_lines),
        )

    def redactor(self, *versions: Object) -> ObjectRedactor:
        """One for all the versions of an object."""
        found = (each for one in versions for each in (*self._hidden_in(one), *self._flow.into(one)))
        given = frozenset(entry for each in versions for entry in self._values.given.get(each, ()))
        is_secret = any(is_meant_as_secret(each.data) for each in versions)
        return ObjectRedactor(is_secret, by_place(found), given, self._copies, self._values.names)

    def is_filled(self, rendered: Object) -> bool:
        """Whether a field of it got something from a Secret."""
        return self._flow.may_reach(rendered) and bool(self._flow.into(rendered))

    def is_copied_by(self, fix: Fix, finding: Finding) -> bool:
        """Whether it would write a Secret's value, or a respelling of one, where none was to be seen."""
        files = self.tree.files
        own = self._own_values(finding, files.get(finding.span.path))
        by_path = grouped(fix.edits, lambda edit: edit.path).items()
        return any(self._would_show(files.get(path) or File(path, Blob.of(b"")), its, own) for path, its in by_path)

    def _would_show(self, file: File, edits: list[Edit], own: frozenset[str]) -> bool:
        unedited = self._unedited(file)
        _, part, moved = around_edits(file.text, edits)
        edited = self._files.lines(file.path, replace(part, chars=apply_edits(part.chars, moved)))
        added = "\n".join(line for line in edited if line.strip() not in unedited.lines)

        def was_shown(value: str) -> bool:
            return masks.folded(value) in unedited.folded

        def is_public(value: str) -> bool:
            return was_shown(value) or self._is_public(value)

        is_written = self._files.shown(file).__contains__
        masked = (
            self._values.whole_values(added, is_written),
            unedited.keyless_values(added, is_written),
            self._copies(added, was_shown),
            self._values.rare_pieces(added, is_public),
            masks.rare(own, is_public)(added),
        )
        return any(each != added for each in masked)

    def _before_edits(self, file: File) -> _Unedited:
        lines = {line.strip() for line in (*file.text.lines, *self._files.lines(file.path, file.text))}
        keyless = {each.value: MASK for each in self._files.entries(file) if not each.key}
        return _Unedited(lines, masks.folded(self._files.shown(file)), masks.alone(keyless))

    def _lines(self, path: str, text: Text) -> tuple[str, ...]:
        if not text.lines:
            return ()
        lines = self._copies(self._given_values(path)("\n".join(self._files.lines(path, text)))).split("\n")
        if not (cached := self._cached_lines.get(path)):
            return tuple(lines)
        written = (text.content_of(number) for number in range(1, len(lines) + 1))
        return tuple(_stricter(line, shown, cached.get(line, line)) for line, shown in zip(written, lines, strict=True))

    def _mask(self, own: frozenset[str], file: File | None) -> Mask:
        """From the values that surely have to do with a text to those that only may."""
        written = self._files.shown(file) if file else ""
        return masks.in_turn(
            lambda text: self._values.whole_values(text, written.__contains__),
            masks.without_password,
            self._copies,
            self._flow.mask_for(own),
            self._in_file(file) if file else str,
            self._values.rare_pieces,
        )

    def _mask_of_output(self, read: frozenset[File]) -> Mask:
        entries = [entry for each in read for entry in self._files.entries(each)]
        values = {each.value for each in entries}
        quoted = {f"{mark}{each}{mark}": f"{mark}{MASK}{mark}" for each in values for mark in "`'\""}
        return masks.in_turn(
            lambda text: _BYTES.sub(MASK, text) if entries else text,  # how Go prints a line that is not UTF-8
            masks.after_keys((each.key, each.value) for each in entries),
            masks.alone(quoted, lambda text: self._is_public(text[1:-1])),
            masks.rare(values, self._is_public),
        )

    def _own_values(self, finding: Finding, file: File | None) -> frozenset[str]:
        """Those that stand at its lines, or that went into its object."""
        owner, own = finding.owner, set[str]()
        if file and file.text.lines:
            first, last = file.text.lines_of(finding.span)
            own |= {each.value for each in self._files.entries_at(file, first, last)}
            marked = "".join(file.text.lines[first - 1 : last])
            own.update(self._flow.used_in(marked, owner) if owner else ())
            own |= {value for key, value in self._given_in.get(file.path, ()) if key in marked and value in marked}
        return frozenset(own.union(*map(self._values_in, self._subjects(finding))))

    def _values_of_object(self, subject: Object) -> set[str]:
        release = self._releases.get(subject)
        made = (release and release.objects) or ()
        return {
            *pieces_of(found for each in (subject, *made) for found in self._flow.into(each)),
            *self._flow.used_in(subject.printed.text, subject.owner),
            *(self._flow.in_faults(release) if release else ()),
            *pieces_of(hidden_keys(subject)),
        }

    def _subjects(self, finding: Finding) -> list[Object]:
        """Its object, in each fleet. A fault of a build is about the Flux Kustomization."""
        if not (owner := finding.owner):
            return []
        declaration = [owner.declaration] if isinstance(owner.declaration, Object) else []
        return self._by_id(owner.cluster).get(finding.subject, declaration)

    def _objects_by_id(self, name: str) -> dict[str, list[Object]]:
        clusters = (each for each in self._clusters if each.name == name)
        return grouped((each for cluster in clusters for each in cluster.objects_with_charts()), lambda each: each.id)

    def _read_for(self, finding: Finding, file: File | None) -> frozenset[File]:
        """Of the files that its build or its chart read, those that may hold a Secret."""
        read = self._read_by(finding.owner) if finding.owner else frozenset()
        releases = filter(None, map(self._releases.get, self._subjects(finding)))
        more = {it for each in releases for it in each.files.values() if not it.is_external}
        more = {*filter(self._files.may_hold_secret, more), *([file] if file and self._files.entries(file) else [])}
        return read if more <= read else read | more

    def _secret_files_of(self, owner: Kustomization) -> frozenset[File]:
        return frozenset(filter(self._files.may_hold_secret, owner.built.layout.files.values() if owner.built else ()))

    def _hidden_in(self, rendered: Object) -> Iterator[Hidden]:
        yield from hidden_fields(rendered)
        if is_meant_as_secret(rendered.data):
            keys = {*mapping_at(rendered.data, "data"), *mapping_at(rendered.data, "stringData")}
            yield from (Hidden(("data", key), key, is_key=True) for key in keys & self._keyless_lines)
            return
        # A line that slipped out of a Secret inside it is now one of its own fields. Only its file shows that.
        files = {} if isinstance(rendered, MadeObject) else rendered.built.layout.artifact.files
        file = files.get(rendered.printed.origin)
        if file and self._files.may_hold_secret(file) and (origin := self._locate.origin(rendered)):
            first, last = file.text.line_of(origin.node.start), file.text.line_of(origin.node.end)
            entries = {(each.key, each.value) for each in self._files.entries_at(file, first, last)}
            for field, value in leaves(rendered.data) if entries else ():
                if (str(field[-1]), text_of(value)) in entries:
                    yield Hidden(field, text_of(value))

    @cached_property
    def _copies(self) -> SecretMatcher:
        return _copies_of(
            frozenset({*self._values.distinctive, *(it for it in self._keyless_lines if is_distinctive("", it))})
        )

    @cached_property
    def _cached_lines(self) -> dict[str, dict[str, str]]:
        """What the unaffected clusters mask, by path and by the line as written, since the head may have moved it."""
        lines: dict[str, dict[str, str]] = defaultdict(dict)
        for fleet in self._fleets:
            for path, number, shown in {each for cluster in fleet.unaffected for each in cluster.masked_lines}:
                if file := fleet.tree.files.get(path):
                    line = file.text.content_of(number)
                    lines[path][line] = _stricter(line, shown, lines[path].get(line, line))
        return lines

    @cached_property
    def _given_in(self) -> dict[str, set[tuple[str, str]]]:
        """By file."""
        given: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for holder, entries in self._values.given.items():
            given[source_file_of(holder)] |= entries
        return given

    @cached_property
    def _keyless_lines(self) -> set[str]:
        """kustomize takes a line of an env file that has no `=` for a key, and keys are shown."""
        layouts = [owner.built.layout for cluster in self._clusters for owner in cluster.kustomizations if owner.built]
        steps = [(layout, step) for layout in layouts for step in layout.steps if step.field == "secretGenerator"]
        steps = [(it, step) for it, step in steps if {"env", "envs"} & {*map(str.lower, mapping_at(step.value))}]
        files = {layout.artifact.files[name] for layout, step in steps for name in step.reads}
        return {line.strip() for file in files for line in file.text.lines if "=" not in line and line.strip()}


@lru_cache(maxsize=4)
def _copies_of(values: frozenset[str]) -> SecretMatcher:
    """Clusters often have the same Secrets, and the same texts to mask."""
    return lru_cache(maxsize=1024)(masks.anywhere(values))


def _stricter(line: str, one: str, other: str) -> str:
    """Of two maskings of a line, it shows no more than either."""
    if line in (one, other) or one == other:
        return other if one == line else one
    return min(one.partition(MASK)[0], other.partition(MASK)[0], key=len) + MASK
