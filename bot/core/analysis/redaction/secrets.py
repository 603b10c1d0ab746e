"""Keeps the values of Secrets out of a report, and out of the files that a fix writes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from msgspec.structs import replace

from bot.core.analysis.redaction.comparison import pieces_of
from bot.core.analysis.redaction.fields import Hidden, hidden_fields, is_meant_as_secret, text_of
from bot.core.analysis.redaction.files import Files
from bot.core.analysis.redaction.filled import Filled
from bot.core.analysis.redaction.flow import Flow
from bot.core.analysis.redaction.lines import Entry
from bot.core.analysis.redaction.names import is_distinctive
from bot.core.analysis.redaction.objects import ObjectRedactor, by_place
from bot.core.analysis.redaction.search import (
    MASK,
    IsPublic,
    Mask,
    after_keys,
    alone,
    anywhere,
    folded,
    in_turn,
    inside,
    uncommon,
    without_password,
)
from bot.core.analysis.redaction.values import SecretValues
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import MadeObject, Object
from bot.core.message import Message
from bot.core.rules.finding import Finding, Fix
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text
from bot.core.source.tree import Blob, File
from bot.core.source.values import leaves

_BYTES = re.compile(r"\[\d+( \d+)+\]")


class Secrets:
    def __init__(self, *fleets: Fleet) -> None:
        """The head first."""
        self._fleets, self._clusters = fleets, [cluster for fleet in fleets for cluster in fleet.affected]
        self._releases = {each.declaration: each for cluster in self._clusters for each in cluster.releases}
        self._files = Files(fleets)
        self._values, self._flow = SecretValues(fleets, self._files), Flow(self._releases, self._files)
        self._is_public = self._files.is_public
        self._filled = Filled(self._clusters, self._flow, self._is_public)
        self.lines = cache(self._lines)
        """The lines of a file, without their endings, as they may be shown."""

    def finding(self, finding: Finding, file: File | None = None) -> Finding:
        """With its words masked. `file` holds its span, if the head's tree does not."""
        file = file or self._fleets[0].tree.files.get(finding.span.path)
        entries = self._files.entries(file) if file else ()
        own = self._own_values(finding, file)
        # A program's message may quote anything that the build read.
        read = self._read_for(finding) if finding.flux_says else ()
        held = [entry for each in read if self._files.may_hold_secret(each) for entry in self._files.entries(each)]
        in_words = self._mask(own, {each.value for each in entries}, self._written_in(file))
        in_output = self._in_output([*held, *entries])

        def mask(text: str) -> str:
            is_output = " " in text and text in finding.flux_says
            return in_words(in_output(text) if is_output else text)

        def prose(words: Message) -> Message:
            # A number is not quoted.
            return Message(tuple(MASK if each in own else each for each in words.masked(mask).parts))

        return replace(
            finding,
            message=prose(finding.message),
            label=finding.label and prose(finding.label),
            outcome=finding.outcome and prose(finding.outcome),
            flux_says=in_words(in_output(finding.flux_says)),
            notes=tuple(map(prose, finding.notes)),
            help=finding.help and prose(finding.help),
            example=mask(finding.example),
            doubts=tuple(map(prose, finding.doubts)),
            fixes=lambda: tuple(replace(each, title=prose(each.title)) for each in finding.candidates),
        )

    def prose(self, prose: Message) -> Message:
        """Words that are about no one object."""
        return prose.masked(self.name)

    def name(self, name: str) -> str:
        return self._in_general(name)

    def veil(self, *versions: Object) -> ObjectRedactor:
        """One for all the versions of an object."""
        found = (each for one in versions for each in (*self._hidden_in(one), *self._flow.into(one)))
        given = frozenset(entry for each in versions for entry in self._values.given.get(each, ()))
        is_secret = any(is_meant_as_secret(each.data) for each in versions)
        return ObjectRedactor(is_secret, by_place(found), given, self._copies, self._filled.names)

    def is_copied_by(self, fix: Fix, finding: Finding) -> bool:
        """Whether it would write a Secret's value, or a respelling of one, where none was to be seen."""
        files = self._fleets[0].tree.files
        own = self._own_values(finding, files.get(finding.span.path))
        for path in {edit.path for edit in fix.edits}:
            file = files.get(path) or File(path, Blob.of(b""))
            if self._would_show(file, [edit for edit in fix.edits if edit.path == path], own | self._filled.pieces):
                return True
        return False

    def _would_show(self, file: File, edits: list[Edit], pieces: set[str]) -> bool:
        # A colon after a value would make a key of it, and keys are shown.
        keyless = {each.value: MASK for each in self._files.entries(file) if not each.key}
        if not (pieces or keyless or self._values.distinctive):
            return False
        old, new = file.text, replace(file.text, chars=apply_edits(file.text.chars, edits))
        shown = self._files.lines(file.path, old)
        kept, before = set(map(str.strip, (*old.lines, *shown))), "\n".join(shown)
        added = "\n".join(line for line in self._files.lines(file.path, new) if line.strip() not in kept)
        present = folded(before)
        mask = in_turn(
            alone(self._filled.whole_values | keyless, before.__contains__),
            anywhere(self._values.distinctive, lambda value: folded(value) in present),
            anywhere(uncommon(pieces), lambda value: folded(value) in present or self._is_public(value)),
        )
        return mask(added) != added

    def _lines(self, path: str, text: Text) -> tuple[str, ...]:
        mask = in_turn(after_keys(self._given_in.get(path, ())), self._copies)
        return tuple(mask("\n".join(self._files.lines(path, text))).split("\n")) if text.lines else ()

    def _mask(self, own: set[str], near: set[str], is_written: IsPublic) -> Mask:
        """From the values that surely have to do with a text to those that only may."""
        return in_turn(
            alone(self._filled.whole_values, is_written),
            without_password,
            self._copies,
            inside(own, self._is_public),
            anywhere(uncommon(near), self._is_public),
            self._filled.rare_pieces,
        )

    def _in_output(self, entries: list[Entry]) -> Mask:
        values = {each.value for each in entries}
        quoted = {f"{mark}{each}{mark}": f"{mark}{MASK}{mark}" for each in values for mark in "`'\""}
        return in_turn(
            lambda text: _BYTES.sub(MASK, text) if entries else text,  # how Go prints a line that is not UTF-8
            after_keys((each.key, each.value) for each in entries),
            alone(quoted, lambda text: self._is_public(text[1:-1])),
            anywhere(uncommon(values), self._is_public),
        )

    def _own_values(self, finding: Finding, file: File | None) -> set[str]:
        """Those that stand at its lines, or that went into its object."""
        owner, own = finding.owner, set[str]()
        if file and file.text.lines:
            first, last = file.text.lines_of(finding.span)
            own |= {each.value for each in self._files.entries(file) if first <= each.line <= last}
            marked = "".join(file.text.lines[first - 1 : last])
            own.update(self._flow.used_in(marked, owner) if owner else ())
            own |= {value for key, value in self._given_in.get(file.path, ()) if key in marked and value in marked}
        for subject in self._subjects(finding):
            release = self._releases.get(subject)
            for each in (subject, *((release and release.objects) or ())):
                own |= pieces_of(self._flow.into(each))
            own.update(self._flow.used_in(subject.printed.text, subject.owner))
            own.update(self._flow.in_faults(release) if release else ())
            own |= pieces_of(each for each in hidden_fields(subject) if each.is_key)
        return own

    def _subjects(self, finding: Finding) -> list[Object]:
        """Its object, in each fleet. A fault of a build is about the Flux Kustomization."""
        if not (owner := finding.owner):
            return []
        declaration = [owner.declaration] if isinstance(owner.declaration, Object) else []
        return self._by_id.get((owner.cluster, finding.subject), declaration)

    def _read_for(self, finding: Finding) -> Iterator[File]:
        if finding.owner and finding.owner.built:
            yield from finding.owner.built.layout.files.values()
        for release in filter(None, map(self._releases.get, self._subjects(finding))):
            yield from (file for file in release.files.values() if not file.is_foreign)

    def _written_in(self, file: File | None) -> IsPublic:
        return lambda text: file is not None and any(text in line for line in self._files.lines(file.path, file.text))

    def _hidden_in(self, rendered: Object) -> Iterator[Hidden]:
        yield from hidden_fields(rendered)
        if is_meant_as_secret(rendered.data):
            yield from (Hidden(("data", key), key, is_key=True) for key in self._keyless_lines)
            return
        # A line that slipped out of a Secret inside it is now one of its own fields. Only its file shows that.
        files = {} if isinstance(rendered, MadeObject) else rendered.built.layout.artifact.files
        file = files.get(rendered.printed.origin)
        if file and self._files.may_hold_secret(file) and (origin := self._fleets[0].locate.origin(rendered)):
            first, last = file.text.line_of(origin.node.start), file.text.line_of(origin.node.end)
            entries = {(each.key, each.value) for each in self._files.entries(file) if first <= each.line <= last}
            for field, value in leaves(rendered.data) if entries else ():
                if (str(field[-1]), text_of(value)) in entries:
                    yield Hidden(field, text_of(value))

    @cached_property
    def _in_general(self) -> Mask:
        return cache(self._mask(set(), set(), lambda _: False))

    @cached_property
    def _copies(self) -> Mask:
        return anywhere(self._values.distinctive | {each for each in self._keyless_lines if is_distinctive("", each)})

    @cached_property
    def _by_id(self) -> dict[tuple[str, str], list[Object]]:
        objects = defaultdict(list)
        for cluster in self._clusters:
            for each in cluster.objects_with_charts():
                objects[cluster.name, each.id].append(each)
        return objects

    @cached_property
    def _given_in(self) -> dict[str, set[tuple[str, str]]]:
        """By file."""
        given: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for holder, entries in self._values.given.items():
            given[home_of(holder)] |= entries
        return given

    @cached_property
    def _keyless_lines(self) -> set[str]:
        """kustomize takes a line of an env file that has no `=` for a key, and keys are shown."""
        layouts = [owner.built.layout for cluster in self._clusters for owner in cluster.kustomizations if owner.built]
        steps = [(layout, step) for layout in layouts for step in layout.steps if step.field == "secretGenerator"]
        files = {layout.artifact.files[name] for layout, step in steps if _has_envs(step.value) for name in step.reads}
        return {line.strip() for file in files for line in file.text.lines if "=" not in line and line.strip()}


def _has_envs(generator: object) -> bool:
    return isinstance(generator, dict) and any(str(key).lower() in ("env", "envs") for key in generator)
