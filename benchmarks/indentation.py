"""Slips lines of valid manifests, and counts how often the best repair gives back the original bytes.

python -m benchmarks.indentation DIRECTORY... [--seed N] [--trials N] [--show CLASS]
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

from bot.core.rules.indentation.faults import Faults
from bot.core.rules.indentation.search import Repair, repairs
from bot.core.schemas.catalog import Catalog
from bot.core.schemas.fit import misfits
from bot.core.schemas.misfit import Fault
from bot.core.source.document import read_document
from bot.core.source.edits import apply_edits
from bot.core.source.nodes import Mapping, Node, Scalar, Sequence, descendants, to_data
from bot.core.source.text import Text
from bot.core.source.tree import Blob, File
from bot.core.source.values import Field, text_at

ATTEMPTS_PER_TRIAL = 300
SHOWN_LINES = 20
STRUCTURAL = (Fault.UNKNOWN_FIELD, Fault.WRONG_TYPE, Fault.MISSING_FIELD)


def stock_misfits(data: Any) -> list[Field]:
    schema = Catalog.stock().schema(text_at(data, "apiVersion"), text_at(data, "kind"))
    return [misfit.field for misfit in misfits(schema, data) if misfit.fault in STRUCTURAL] if schema else []


class Sample:
    """A valid document. Its parts are ranges of line indexes."""

    def __init__(self, chars: str) -> None:
        self.text = Text(chars)
        self.root = read_document(chars).root
        self.collections: list[list[range]] = []
        self.items: list[range] = []
        self.blocks: list[range] = []
        self.families: list[list[range]] = []
        """For a mapping, the children of each of its values that is a mapping."""
        for node in descendants(self.root) if self.root else ():
            if isinstance(node, Scalar) and node.style in ("|", ">"):
                self.blocks += filter(None, [self._lines(node, node)[1:]])
            elif isinstance(node, Sequence) and not node.flow:
                self.collections.append([self._lines(item, item) for item in node.items])
                self.items += self.collections[-1]
            elif isinstance(node, Mapping) and not node.flow:
                self.collections.append([self._lines(key, value) for key, value in node.pairs])
                inner = [value for _, value in node.pairs if isinstance(value, Mapping) and not value.flow]
                self.families.append([self._lines(value, value) for value in inner])
        self.entries = [entry for collection in self.collections for entry in collection]

    def _lines(self, first: Node, last: Node) -> range:
        return range(self.text.line_of(first.start) - 1, self.text.line_of(max(first.start, last.end - 1)))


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


@dataclass(frozen=True)
class Outcome:
    original: str
    damaged: str
    found: list[Repair]
    seconds: float

    @property
    def results(self) -> list[str]:
        return [apply_edits(self.damaged, repair.edits) for repair in self.found]

    @property
    def verdict(self) -> str:
        if not self.found:
            return "absent"
        if self.results[0] == self.original:
            return "exact"
        return "same data" if _data(self.results[0]) == _data(self.original) else "wrong"

    @property
    def is_safe(self) -> bool:
        return any(repair.only_reading for repair in self.found)


def _data(chars: str) -> Any:
    return to_data(read_document(chars).root)


def symptoms(sample: Sample, file: File) -> list[int]:
    """The offsets that the rules would ask about. Empty if the damage goes unnoticed."""
    document = file.blob.documents[0]
    if document.problem:
        return [document.problem.offset, document.problem.context_offset]
    if not (document.root and sample.root):
        return []
    before, after = (
        Faults.of(sample.root, sample.text, stock_misfits),
        Faults.of(document.root, file.text, stock_misfits),
    )
    lines = after.repeated or (after.misfit.keys() - before.misfit.keys()) | {
        line for line, _ in after.missing - before.missing
    }
    return [file.text.start_of(line) for line in sorted(lines)]


def outcomes(samples: list[Sample], damage: Damage, seed: int, trials: int) -> Iterator[Outcome]:
    rng, seen = random.Random(f"{seed} {damage.__name__}"), set()
    for _ in range(trials * ATTEMPTS_PER_TRIAL):
        sample = rng.choice(samples)
        lines = list(sample.text.lines)
        try:
            damage(rng, sample, lines)
        except IndexError:
            continue
        if (damaged := "".join(lines)) in seen:
            continue
        file = File("sample.yaml", Blob.of(damaged.encode()))
        if near := symptoms(sample, file):
            began = time.process_time()
            found = repairs(file, file.blob.documents[0], near, stock_misfits)
            yield Outcome(sample.text.chars, damaged, found, time.process_time() - began)
            seen.add(damaged)
            if len(seen) == trials:
                return


def load(directories: list[Path]) -> list[Sample]:
    """Every distinct document that parses and repeats no key."""
    paths = sorted(path for directory in directories for path in directory.rglob("*.y*ml") if path.is_file())
    blobs = [Blob.of(path.read_bytes()) for path in paths]
    texts = dict.fromkeys(blob.text.chars[one.start : one.end] for blob in blobs for one in blob.documents if one.root)
    samples = [Sample(chars.removesuffix("\n") + "\n") for chars in texts]
    return [one for one in samples if one.root and not Faults.of(one.root, one.text, lambda _: ()).repeated]


def _show(outcome: Outcome) -> None:
    """The original, the damage and the best repair, side by side."""
    print(f"=== {outcome.verdict}{', called safe' if outcome.is_safe else ''}")
    versions = [chars.splitlines() for chars in (outcome.original, outcome.damaged, *outcome.results[:1])]
    rows = list(zip_longest(*versions, fillvalue=""))
    differing = [at for at, row in enumerate(rows) if len(set(row)) > 1]
    shown = {near for at in differing for near in range(max(0, at - 2), min(len(rows), at + 3))}
    for at in sorted(shown)[:SHOWN_LINES]:
        print(*(f"{line[:48]:48}" for line in rows[at]), sep="|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100, help="for each class")
    parser.add_argument("--show", action="append", metavar="CLASS", help="run only this class, and print its failures")
    arguments = parser.parse_args()
    samples = load(arguments.directories)
    if not samples:
        parser.error("found no valid manifest")
    columns = ("trials", "exact", "same data", "wrong", "absent", "in top 3", "safe", "safe, wrong")
    print(f"{len(samples)} documents\n{'class':16}", *(f"{column:>11}" for column in columns), "  slowest")
    for damage in (*SLIPS, *OTHER_FAULTS):
        if arguments.show and damage.__name__ not in arguments.show:
            continue
        counts, slowest = Counter[str](), 0.0
        for outcome in outcomes(samples, damage, arguments.seed, arguments.trials):
            counts.update(("trials", outcome.verdict))
            counts["in top 3"] += outcome.original in outcome.results
            counts["safe"] += outcome.is_safe
            counts["safe, wrong"] += outcome.is_safe and outcome.verdict == "wrong"
            slowest = max(slowest, outcome.seconds)
            if arguments.show and outcome.verdict != ("exact" if damage in SLIPS else "absent"):
                _show(outcome)
        print(f"{damage.__name__:16}", *(f"{counts[column]:11}" for column in columns), f"{slowest:7.2f} s")


if __name__ == "__main__":
    main()
