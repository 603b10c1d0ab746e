"""The six classes of mistake. Each edits the text of a valid manifest at one site, as a person would.

They use no schema and none of preflux's code, so about a third are harmless. A trial has one mistake, and none is made
in a kustomization, a patch, a variable, a SOPS file or a chart. The rules were corrected on the same manifests, with
seeds below 100.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

import yaml

from benchmarks.conformance.samples import Sample, Site, samples, values_under
from benchmarks.conformance.wrong_values import typos, wrong_values

Edited = tuple[str, range]
"""The new text, and the lines in it, from 0, at which an error is rightly placed."""

UNTOUCHED = "untouched"


@dataclass(frozen=True)
class Mistake:
    number: int
    sort: str
    sample: Sample
    text: str
    lines: range
    """From 1."""


def shift(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    if site.in_flow:
        return
    lines = random.choice([part for part in (site.lines, site.lines, site.lines[:1], site.lines[1:]) if part])
    by = random.choice((2, 2, 2, -2, -2, -2, -2, 1, -1, 4, -4))
    old = sample.lines[lines.start : lines.stop]
    if all(line.startswith(" " * -by) for line in old):
        new = [" " * by + line if by > 0 else line[-by:] for line in old]
        yield _with_lines(sample, lines, new), lines


def drop(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    if site.in_flow:
        return
    first, lines = sample.lines[site.lines.start], site.lines

    def without(gone: range) -> Edited:
        return _with_lines(sample, gone, []), range(site.parent.start, site.parent.stop - len(gone))

    if random.random() < 0.15:
        # A character: a colon, the space after it, a dash, or what closes a quote or a bracket.
        for pattern, rest in ((r":(?=\s)", ""), (": ", ":"), (r"(?<=\s)- ", "  "), (r"""["'\]}]$""", "")):
            yield _with_lines(sample, lines[:1], [re.sub(pattern, rest, first, count=1)]), lines
    elif not _shares_a_dash(sample, site):
        yield without(lines[:1] if site.key and random.random() < 0.2 else lines)
    elif site.key and lines.stop < site.parent.stop:
        column = site.key.start_mark.column
        heir = first[:column] + sample.lines[lines.stop][column:]
        text = _with_lines(sample, range(lines.start, lines.stop + 1), [heir])
        yield text, range(site.parent.start, site.parent.stop - len(lines))


def repeat(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    if site.in_flow:
        return
    copy = sample.lines[site.lines.start : site.lines.stop]
    if _shares_a_dash(sample, site):
        copy[0] = copy[0].replace("- ", "  ", 1)
    end = site.lines.stop
    yield _with_lines(sample, range(end, end), copy), range(site.lines.start, end + len(copy))


def retype(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    node = site.value
    if _is_one_line(node):
        written = sample.text[node.start_mark.index : node.end_mark.index]
        if node.tag.endswith((":int", ":bool")):
            others = [f'"{written}"'] * 2 + [{"true": "yes", "false": "no"}.get(written, f"{written}.5"), ""]
        elif written != node.value:
            others = [node.value]
        else:
            others = [f"[{written}]", f"{{name: {written}}}", random.choice(("1", "true", "1.10")), ""]
        yield from (_with_node(sample, node, other) for other in others)
    elif isinstance(node, yaml.SequenceNode) and node.flow_style:
        yield _with_node(sample, node, sample.text[node.start_mark.index + 1 : node.value[0].end_mark.index])
    elif isinstance(node, yaml.CollectionNode) and site.key and not node.flow_style:
        body = site.lines[1:]
        old = sample.lines[body.start : body.stop]
        margin = len(old[0]) - len(old[0].lstrip())
        if isinstance(node, yaml.MappingNode):
            new = [f"{line[:margin]}{'  ' if at else '- '}{line[margin:]}" for at, line in enumerate(old)]
        else:
            new = [re.sub(rf"^( {{{margin}}})- ", r"\1  ", line) for line in old]
        yield _with_lines(sample, body, new), site.lines


def misspell(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    node = site.key if site.key and random.random() < 0.55 else site.value
    if _is_one_line(node) and re.search("[A-Za-z]{3}", node.value):
        yield from (_with_value(sample, node, typo) for typo in typos(node.value, random))


def bad_value(sample: Sample, site: Site, random: Random) -> Iterator[Edited]:
    if _is_one_line(site.value) and site.name != "kind":
        values = values_under(site.name) if random.random() < 0.15 else wrong_values(site.value.value)
        yield from (_with_value(sample, site.value, value) for value in values)


MUTATORS: dict[str, tuple[Callable[[Sample, Site, Random], Iterator[Edited]], int]] = {
    "shift": (shift, 12),
    "drop": (drop, 14),
    "repeat": (repeat, 6),
    "retype": (retype, 10),
    "misspell": (misspell, 16),
    "bad-value": (bad_value, 42),
}
"""With each one's share of the mistakes, in percent."""


def make_mistakes(seed: int, count: int) -> list[Mistake]:
    """Distinct mistakes. A larger count only adds to those of a smaller one."""
    random, made, seen = Random(seed), list[Mistake](), {sample.text for sample in samples()}
    # Long manifests get more mistakes, but not so many that short kinds go without.
    sizes = [len(sample.lines) ** 0.75 for sample in samples()]
    while len(made) < count:
        (sort,) = random.choices(list(MUTATORS), [share for _, share in MUTATORS.values()])
        for _ in range(100):
            (sample,) = random.choices(samples(), sizes)
            edits = MUTATORS[sort][0](sample, random.choice(sample.sites), random)
            if fresh := [(text, lines) for text, lines in edits if text not in seen]:
                text, lines = random.choice(fresh)
                seen.add(text)
                made.append(Mistake(len(made) + 1, sort, sample, text, range(lines.start + 1, lines.stop + 1)))
                break
    return made


def untouched() -> list[Mistake]:
    """The samples as they are, which must apply and get no error."""
    return [Mistake(0, UNTOUCHED, sample, sample.text, range(0)) for sample in samples()]


def _is_one_line(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.style != "|"


def _shares_a_dash(sample: Sample, site: Site) -> bool:
    return site.key is not None and "-" in sample.lines[site.lines.start][: site.key.start_mark.column]


def _with_lines(sample: Sample, old: range, new: list[str]) -> str:
    return "".join([*sample.lines[: old.start], *new, *sample.lines[old.stop :]])


def _with_node(sample: Sample, node: yaml.Node, written: str) -> Edited:
    before, after = sample.text[: node.start_mark.index], sample.text[node.end_mark.index :]
    text = before + written + after if written or after[0] != "\n" else before.rstrip(" ") + after
    return text, range(node.start_mark.line, node.end_mark.line + 1)


def _with_value(sample: Sample, node: yaml.Node, value: str) -> Edited:
    """In the quotes that the old value had."""
    quote = sample.text[node.start_mark.index]
    return _with_node(
        sample, node, json.dumps(value) if quote == '"' or not value else f"'{value}'" if quote == "'" else value
    )
