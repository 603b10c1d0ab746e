"""The slips, and other faults that no shift of lines repairs."""

from __future__ import annotations

import random
from collections.abc import Callable
from itertools import pairwise

from benchmarks.indentation.samples import Sample
from bot.core.source.document import read_document

Lines = list[str]
Damage = Callable[[random.Random, Sample, Lines], None]
"""Changes the lines in place. Raises IndexError if the sample has no place for it."""


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _shift(rng: random.Random, lines: Lines, part: range, by: int = 0) -> None:
    filled = [at for at in part if lines[at].strip()]
    room = min((_indent(lines[at]) for at in filled), default=0)
    by = by or rng.choice([by for by in (-4, -3, -2, -2, -2, -1, -1, 1, 1, 2, 2, 2, 3, 4) if -by <= room])
    for at in filled:
        lines[at] = " " * (_indent(lines[at]) + by) + lines[at].lstrip(" ")


def _flatten(rng: random.Random, lines: Lines, children: range) -> None:
    parent = lines[children[0] - 1]
    if not parent.rstrip().endswith(":"):
        raise IndexError
    _shift(rng, lines, children, len(parent) - len(parent.lstrip(" -")) - _indent(lines[children[0]]))


def one_line(rng: random.Random, sample: Sample, lines: Lines) -> None:
    _shift(rng, lines, rng.choice(sample.entries)[:1])


def subtree(rng: random.Random, sample: Sample, lines: Lines) -> None:
    _shift(rng, lines, rng.choice([entry for entry in sample.entries if len(entry) > 1]))


def list_item(rng: random.Random, sample: Sample, lines: Lines) -> None:
    _shift(rng, lines, rng.choice(sample.items))


def siblings(rng: random.Random, sample: Sample, lines: Lines) -> None:
    entries = rng.choice([collection for collection in sample.collections if len(collection) > 2])
    first, last = sorted(rng.sample(range(len(entries)), 2))
    _shift(rng, lines, range(entries[first].start, entries[last].stop))


def any_run(rng: random.Random, sample: Sample, lines: Lines) -> None:
    start = rng.choice(sample.entries).start
    _shift(rng, lines, range(start, min(len(lines), start + rng.randint(2, 5))))


def all_children(rng: random.Random, sample: Sample, lines: Lines) -> None:
    _flatten(rng, lines, rng.choice([children for family in sample.families for children in family]))


def two_parents(rng: random.Random, sample: Sample, lines: Lines) -> None:
    pairs = [pair for family in sample.families for pair in pairwise(family)]
    for children in rng.choice([(one, two) for one, two in pairs if two.start == one.stop + 1]):
        _flatten(rng, lines, children)


def two_slips(rng: random.Random, sample: Sample, lines: Lines) -> None:
    """Each is a syntax error on its own."""
    first = rng.choice(sample.entries)
    second = rng.choice([entry for entry in sample.entries if abs(entry.start - first.start) > 10])
    for entry in (first, second):
        alone = list(sample.text.lines)
        _shift(rng, alone, entry[:1])
        if not read_document("".join(alone)).problem:
            raise IndexError
        lines[entry.start] = alone[entry.start]


def block_line(rng: random.Random, sample: Sample, lines: Lines) -> None:
    at = rng.choice(rng.choice(sample.blocks))
    _shift(rng, lines, range(at, at + 1))


def tabs(rng: random.Random, sample: Sample, lines: Lines) -> None:
    part, width = rng.choice(sample.entries), rng.choice((2, 2, 4, 8, 0))
    for at in part if width else part[:1]:
        count, spaces = divmod(_indent(lines[at]), width or _indent(lines[at]) or 1)
        lines[at] = "\t" * count + " " * spaces + lines[at].lstrip(" ")


def dash_gap(rng: random.Random, sample: Sample, lines: Lines) -> None:
    at = rng.choice(sample.items).start
    lines[at] = lines[at].replace("- ", "-" + " " * rng.randint(2, 3), 1)


def key_twice(rng: random.Random, sample: Sample, lines: Lines) -> None:
    entries = rng.choice(sample.collections)
    copied, after = rng.choice(entries), rng.choice(entries)
    lines[after.stop : after.stop] = lines[copied.start : copied.stop]


def missing_colon(rng: random.Random, sample: Sample, lines: Lines) -> None:
    at = rng.choice(sample.entries).start
    lines[at] = lines[at].replace(*rng.choice([(":", ""), (": ", ":")]), 1)


def unclosed_quote(rng: random.Random, sample: Sample, lines: Lines) -> None:
    at = rng.choice(sample.entries).start
    lines[at] = lines[at].replace(": ", ': "', 1)


def template(rng: random.Random, sample: Sample, lines: Lines) -> None:
    entry = rng.choice(sample.entries)
    indent = " " * rng.choice((0, _indent(lines[entry.start])))
    lines.insert(entry.stop, indent + "{{- end }}\n")
    lines.insert(entry.start, indent + "{{- if .Values.enabled }}\n")


def misspelt_key(rng: random.Random, sample: Sample, lines: Lines) -> None:
    at = rng.choice(sample.entries).start
    lines[at] = lines[at].replace(": ", "s: ", 1)


SLIPS: tuple[Damage, ...] = (
    *(one_line, subtree, list_item, siblings, any_run, all_children),
    *(two_parents, two_slips, block_line, tabs, dash_gap),
)
OTHER_FAULTS: tuple[Damage, ...] = (key_twice, missing_colon, unclosed_quote, template, misspelt_key)
