"""Keeps the values of Secrets out of a report."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

from bot.core.analysis.masking.lines import masked_lines, may_hold_secret
from bot.core.analysis.masking.search import MASK, Sought
from bot.core.analysis.masking.values import SecretValues
from bot.core.analysis.masking.veil import Veils
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization
from bot.core.prose import Prose, Quoted
from bot.core.source.text import Text
from bot.core.source.tree import File

_BYTES = re.compile(r"\[\d+( \d+)+\]")


class Secrets:
    def __init__(self, *fleets: Fleet) -> None:
        self._fleets, self.values = fleets, SecretValues(fleets)
        self.veils = Veils(self.values)
        self._shown: dict[tuple[str, Text], tuple[str, ...]] = {}

    def lines(self, path: str, text: Text) -> tuple[str, ...]:
        """The lines of a file, without their endings, as they may be shown."""
        if (path, text) not in self._shown:
            self._shown[path, text] = tuple(masked_lines(text, is_wholly_secret=path in self._wholly_secret))
        return self._shown[path, text]

    def quote(self, said: str, owner: Kustomization | None) -> str:
        """A program's message, which may quote anything that the build read."""
        files = owner.built.layout.files.values() if owner and owner.built and said else ()
        secretive = [file for file in files if file.path in self._wholly_secret or may_hold_secret(file.text.chars)]
        hidden = (self.hidden(file, 1, len(file.text.lines)) for file in secretive)
        said = _BYTES.sub(MASK, said) if secretive else said  # how Go prints a line that is not UTF-8
        return Sought(self.values.injected.union(*hidden)).masked(said)

    def hidden(self, file: File, first: int, last: int) -> set[str]:
        """What is masked in these lines, whole and in pieces."""
        values: set[str] = set()
        shown_lines = self.lines(file.path, file.text)
        for line, shown in list(zip(file.text.lines, shown_lines, strict=True))[first - 1 : last]:
            if shown.endswith(MASK):
                text = line[len(shown) - len(MASK) :].strip()
                values.update(
                    part.strip("\"' *&!$") for part in (text, *re.split(r"[=,{}\[\]\r\ufffd]|: | #|^[!&]\S* ", text))
                )
        return values

    def prose(self, prose: Prose, hidden: Iterable[str] = ()) -> Prose:
        return prose.masked(Sought(self.values.injected.union(hidden, self._keyless_lines)).masked)

    def caption(self, prose: Prose) -> Prose:
        """Words beside rendered objects. They must not show a name that a veil masks there."""
        return prose.masked(self.in_captions.masked)

    def name(self, name: str) -> str:
        return self.prose(Prose((Quoted(name),))).render(str)

    @cached_property
    def in_captions(self) -> Sought:
        return Sought(self.values.injected | self.values.distinctive | self._keyless_lines)

    @cached_property
    def _keyless_lines(self) -> set[str]:
        """kustomize takes a line of an env file that has no `=` for a key, and keys are shown."""
        layouts = [owner.built.layout for owner in self._owners if owner.built]
        steps = [(layout, step) for layout in layouts for step in layout.steps if step.field == "secretGenerator"]
        files = {layout.artifact.files[name] for layout, step in steps for name in step.reads}
        return {line.strip() for file in files for line in file.text.lines if "=" not in line and ":" in line}

    @cached_property
    def _owners(self) -> list[Kustomization]:
        return [owner for fleet in self._fleets for cluster in fleet.clusters for owner in cluster.kustomizations]

    @cached_property
    def _wholly_secret(self) -> set[str]:
        return {path for fleet in self._fleets for cluster in fleet.outlines for path in cluster.secret_files}
