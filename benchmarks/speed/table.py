"""The results as Markdown."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from benchmarks.speed.history import Comparison
from benchmarks.speed.measure import Row

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    name: str
    value: float | None
    """None if a run that it needs was left out, or failed."""
    relation: str
    bound: float

    @property
    def outcome(self) -> str:
        if self.value is None:
            return "not measured"
        return "met" if _RELATIONS[self.relation](self.value, self.bound) else "**missed**"


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[Row]
    flux_local: Row | None
    targets: Sequence[Target]


def ratio(one: Row | None, other: Row | None) -> float | None:
    return one.seconds / other.seconds if one and other and one.seconds and other.seconds else None


def markdown(section: Section) -> str:
    heads = ["Run", "Median, s", "Range, s", "Runs", "Peak, MB", "Requests", "Times as fast as flux-local"]
    blocks = [f"## {section.title}", _table(heads, (_cells(row, section.flux_local) for row in section.rows))]
    blocks += [f"{row.name} failed: {row.failure}" for row in section.rows if row.failure]
    if section.targets:
        rows = (
            [each.name, _shown(each.value, ".3g"), f"{each.relation} {each.bound}", each.outcome]
            for each in section.targets
        )
        blocks.append(_table(["Target", "Measured", "Wanted", "Outcome"], rows))
    return "\n\n".join(blocks) + "\n"


def side_by_side(title: str, other: str, comparisons: Sequence[Comparison]) -> str:
    heads = ["Run", "Runs", "This build, s", f"{other}, s", "Times as fast"]
    heads += ["This build, peak MB", f"{other}, peak MB", "Times the memory"]
    blocks = [f"## {title}", _table(heads, map(_compared_cells, comparisons))]
    for each in comparisons:
        rows = (("this build", each.ours), (other, each.theirs))
        blocks += [f"{each.name} failed with {build}: {row.failure}" for build, row in rows if row.failure]
    return "\n\n".join(blocks) + "\n"


def _compared_cells(comparison: Comparison) -> list[str]:
    ours, theirs = rows = comparison.ours, comparison.theirs
    return [
        comparison.name,
        str(len(ours.samples)),
        *("**failed**" if row.failure else _shown(row.seconds, ".2f") for row in rows),
        _shown(ratio(theirs, ours), ".1f"),
        *map(_megabytes, rows),
        _shown(ours.peak_bytes / theirs.peak_bytes if ours.peak_bytes and theirs.peak_bytes else None, ".2f"),
    ]


def _megabytes(row: Row) -> str:
    return _shown(row.peak_bytes / 1e6 if row.peak_bytes else None, ".0f")


def _cells(row: Row, flux_local: Row | None) -> list[str]:
    times = sorted(each.seconds for each in row.samples)
    return [
        row.name,
        _shown(row.seconds, ".2f") or "**failed**",
        f"{times[0]:.2f} to {times[-1]:.2f}" if times[1:] else "",
        str(len(times)),
        _megabytes(row),
        _shown(row.requests, "d"),
        _shown(ratio(flux_local, row), ".1f"),
    ]


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column with nothing in it is left out."""
    columns = [column for column in zip(heads, ["---"] * len(heads), *rows, strict=True) if any(column[2:])]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
