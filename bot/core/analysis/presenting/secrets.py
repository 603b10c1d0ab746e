"""Keeps the values of Secrets out of a report. It goes by the looks of a file, since the file may be broken."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from bot.core.analysis.presenting.veil import MASK, Sought, Veils, without_password
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Kustomization
from bot.core.prose import Prose, Quoted
from bot.core.source.text import Text
from bot.core.source.tree import File

_SEPARATOR = re.compile(r"---\s*(#.*)?$")
_SECRET_KIND = r"""["']?kind["']?\s*:\s*["']?Secrets?\b"""
_HOLDS_SECRET = re.compile(rf"{_SECRET_KIND}|secrets?Generator|stringData", re.IGNORECASE)
_MARGIN = re.compile(r"""^( *)["'\w]""", re.MULTILINE)
_BYTES = re.compile(r"\[\d+( \d+)+\]")
_KEY = re.compile(r"""(\s*(?:- +)*)["']?([\w./-]+)["']?:(?:\s+|$)""")
_HARMLESS = re.compile(r"\s*$|[<=>|]{7}|(apiVersion|kind|type|immutable):\s*[\w./\"'-]+\s*$")
_VALUE_KEYS = ("data", "stringData", "literals", "value")


class Secrets:
    def __init__(self, *fleets: Fleet) -> None:
        self._fleets, self.veils = fleets, Veils(fleets)
        self._shown: dict[tuple[str, Text], tuple[str, ...]] = {}

    def lines(self, path: str, text: Text) -> tuple[str, ...]:
        """The lines of a file, without their endings, as they may be shown."""
        if (path, text) not in self._shown:
            self._shown[path, text] = tuple(self._masked_lines(path, text))
        return self._shown[path, text]

    def _masked_lines(self, path: str, text: Text) -> list[str]:
        lines = [line.removesuffix("\n").removesuffix("\r") for line in text.lines]
        if path in self._wholly_secret:
            return list(map(_masked, lines))
        # Where a carriage return alone ends the lines, or NULs stand between the letters, no key can be told.
        if any("\r" in line or "\0" in line for line in lines) and _HOLDS_SECRET.search(text.chars.replace("\0", "")):
            return list(map(_masked, lines))
        lines = list(map(without_password, lines))
        shown: list[str] = []
        starts = [0, *(number for number, line in enumerate(lines) if _SEPARATOR.match(line)), len(lines)]
        for start, end in pairwise(starts):
            document = "\n".join(lines[start:end])
            if _is_secret(document):
                shown += _in_secret(lines[start:end])
            else:
                shown += _in_other(lines[start:end]) if _HOLDS_SECRET.search(document) else lines[start:end]
        return shown

    def quote(self, said: str, owner: Kustomization | None) -> str:
        """A program's message, which may quote anything that the build read."""
        files = owner.built.layout.files.values() if owner and owner.built and said else ()
        secretive = [
            file for file in files if file.path in self._wholly_secret or _HOLDS_SECRET.search(file.text.chars)
        ]
        hidden = (self.hidden(file, 1, len(file.text.lines)) for file in secretive)
        said = _BYTES.sub(MASK, said) if secretive else said  # how Go prints a line that is not UTF-8
        return Sought(self.veils.injected.union(*hidden)).masked(said)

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
        sought = Sought(self.veils.injected.union(hidden, self._keyless_lines))
        return Prose(
            tuple(Quoted(sought.masked(part.text)) if isinstance(part, Quoted) else part for part in prose.parts)
        )

    def name(self, name: str) -> str:
        return self.prose(Prose((Quoted(name),))).render(str)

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


def _is_secret(document: str) -> bool:
    """Also one that is indented as a whole, or whose kind is misspelt or lost."""
    margin = len(found[1]) if (found := _MARGIN.search(document)) else 0
    pattern = rf"""^ {{0,{margin + 1}}}({_SECRET_KIND}|["']?stringData\b)|^\s*\{{.*{_SECRET_KIND}"""
    return re.search(pattern, document, re.MULTILINE | re.IGNORECASE) is not None


def _in_secret(lines: list[str]) -> Iterator[str]:
    """A value may have slipped anywhere, so only what is known to be harmless shows."""
    section, block_depth = "", None
    for line in lines:
        key, indent = _KEY.match(line), len(line) - len(line.lstrip())
        if block_depth is not None and (indent > block_depth or not line.strip()):
            yield line[:indent] + MASK * bool(line.strip())  # in a block, what looks like a key is text too
            continue
        block_depth = indent if re.search(r"[|>][-+\d]*\s*$", line) else None
        if key and (not key[1] or key[2] in ("metadata", *_VALUE_KEYS)):
            section = key[2]
        is_identity = (
            key and section == "metadata" and key[2] in ("metadata", "name", "namespace") and line.count("{") < 2
        )
        yield line if is_identity or _HARMLESS.match(line) or _SEPARATOR.match(line) else _masked(line)


def _in_other(lines: list[str]) -> Iterator[str]:
    """A document that holds a Secret somewhere inside: in a patch, a list or a generator."""
    depth = None
    for line in lines:
        key, indent = _KEY.match(line), len(line) - len(line.lstrip())
        if depth is not None and line.strip() and indent <= depth and not (indent == depth and line[indent] == "-"):
            depth = None
        if depth is None and key and key[2] in _VALUE_KEYS:
            depth = len(key[1])
        is_inline = re.search(r"""[{,]\s*["']?(data|stringData|literals|value)["']?:|^\s*- +["']?[\w.-]+=""", line)
        yield _masked(line) if depth is not None or is_inline else line


def _masked(line: str) -> str:
    key = _KEY.match(line) or re.match(r"""\s*(- +)?(["']?[\w.-]+=(?=[^=]))?""", line)
    assert key
    return line if not line[key.end() :].strip("|>+- ") else line[: key.end()] + MASK
