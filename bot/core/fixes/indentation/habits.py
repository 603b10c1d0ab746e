"""How this file indents, and which keys it puts together."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.outline import Branch, Outline
from bot.core.fixes.indentation.rows import Row, Value

_DOUBTFUL_ANCESTORS = 3


class Habit:
    """The widths that a file gives to one thing, such as the step from a key to its children."""

    def __init__(self, seen: Counter[int], conventions: tuple[int, ...]) -> None:
        # A width that occurs once proves little, as it may be the mistake itself.
        weights = {width: count - 0.9 for width, count in seen.items()}
        for rank, width in enumerate(conventions):
            weights[width] = seen[width] + 0.4 - 0.1 * rank
        most = max(weights.values())
        self._costs = {width: min(costs.ODD_STEP, 1.5 * math.log(most / weight)) for width, weight in weights.items()}
        ranked = sorted(self._costs, key=lambda width: (self._costs[width], width))
        self.usual = ranked[0]
        self.likely = [width for width in ranked[:3] if self._costs[width] < costs.ODD_STEP]

    def cost(self, width: int) -> float:
        return self._costs.get(width, costs.ODD_STEP)


class Habits:
    def __init__(self, outlines: Iterable[Outline]) -> None:
        steps, offsets, gaps = Counter[int](), Counter[int](), Counter[int]()
        self._uses: dict[str, list[Branch]] = defaultdict(list)
        for outline in outlines:
            for branch in outline.branches:
                if branch.key is not None:
                    self._uses[branch.key].append(branch)
            # A list of plain values shows how wide the file's dashes are, since no mistake changes that gap.
            gaps.update(len(row.gap) + 1 for row in outline.rows if row.gap and row.key is None)
            for branch in _sound_parents(outline):
                first = branch.children[0]
                if branch.is_item and first.row is branch.row:
                    gaps[first.column - branch.column] += 1
                elif branch.key is not None and first.row and first.row.is_entry:
                    (offsets if first.is_item else steps)[first.column - branch.column] += 1
        self.step = Habit(steps, (2,))
        self.list_offset = Habit(offsets, (self.step.usual, 0))
        self.dash_width = Habit(gaps, (2,))
        self._company: dict[Row, tuple[set[str | None], set[str]]] = {}

    def knows(self, key: str) -> bool:
        return key in self._uses

    def is_unfamiliar(self, row: Row, parent: str | None, neighbour: str | None) -> bool:
        """Whether the row's key is used in other mappings, but never under `parent` and never beside `neighbour`."""
        if row not in self._company:
            uses = self._uses.get(row.key or "", [])
            own = {use.parent for use in uses if use.row is row}
            others = {use.parent for use in uses if use.parent and use.parent not in own}
            self._company[row] = {_name(other) for other in others}, {key for other in others for key in other.named}
        parents, neighbours = self._company[row]
        return bool(parents) and parent not in parents and neighbour not in neighbours


def _sound_parents(outline: Outline) -> Iterator[Branch]:
    """The keys and items that have children. A misindented place shows no habit."""
    generation = {branch for branch in outline.branches if branch.row in outline.suspects}
    doubtful = {branch for branch in generation if branch.row and branch.row.tabbed}
    for _ in range(_DOUBTFUL_ANCESTORS):
        generation = {branch.parent for branch in generation if branch.parent}
        doubtful |= generation
    return (one for one in outline.branches if one.children and one.holds is Value.NONE and one not in doubtful)


def _name(branch: Branch) -> str | None:
    """A list item goes by the name of its list."""
    while branch.is_item and branch.parent:
        branch = branch.parent
    return branch.key
