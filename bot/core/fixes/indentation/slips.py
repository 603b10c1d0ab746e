"""Prices the accident: how likely it is that these lines moved by these amounts."""

from __future__ import annotations

from typing import NamedTuple

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.nesting import Nesting
from bot.core.fixes.indentation.rows import Row, Value
from bot.core.fixes.indentation.scene import Scene

_EDITOR_TAB_WIDTHS = (2, 4, 8)


class Run(NamedTuple):
    """The latest run of moved lines, remembered until the collection that it was written in ends."""

    shift: int = 0
    column: int = 0
    """Where its outermost line was written."""
    is_open: bool = False
    fills_parent: bool = False
    tab_width: float = 0


def follow(scene: Scene, run: Run, nesting: Nesting, row: Row, column: int) -> tuple[Run, float]:
    """The run, and the cost, after moving `row` to `column`."""
    if row.tabbed:
        return _follow_tab(scene, run, row, column)
    shift = column - row.column
    cost = costs.PER_LINE * scene.weights[row] if shift else 0
    if shift and shift == run.shift and run.is_open:
        if row.column > run.column:
            return run, cost
        ragged = row.column < run.column or (row.after_blank and row.is_entry)
        cost += costs.RAGGED_RUN if ragged else costs.PER_LINE if run.fills_parent else costs.PER_SIBLING
        return run._replace(column=row.column), cost
    cost += _ending_cost(scene, run, nesting, row) if run.is_open else 0
    if not shift:
        remembered = run.shift and row.column >= run.column
        return Run(run.shift, run.column) if remembered else Run(tab_width=run.tab_width), cost
    cost += (costs.SAME_SLIP_AGAIN if shift == run.shift else costs.SLIP) + costs.PER_COLUMN * abs(shift)
    fills_parent = nesting.expects is Value.NONE and row.column <= nesting.column < column
    return Run(shift, row.column, True, fills_parent), cost


def follow_text(scene: Scene, run: Run, nesting: Nesting, row: Row, column: int) -> tuple[Run, float]:
    """As `follow`, for a line of text: it has no children or siblings to keep together."""
    shift = column - row.column
    if not shift:
        return Run(tab_width=run.tab_width), 0
    if row.tabbed or shift != run.shift or not run.is_open:
        return follow(scene, run._replace(is_open=False), nesting, row, column)
    with_its_key = run.column + shift <= nesting.column
    return run, costs.PER_LINE * scene.weights[row] if with_its_key else costs.PER_SIBLING


def _ending_cost(scene: Scene, run: Run, nesting: Nesting, row: Row) -> float:
    """The cost of leaving `row` where it is, though the row above moved."""
    if row.column > run.column:
        return costs.CHILDREN_LEFT_BEHIND
    if row.column < run.column:
        return 0
    level = nesting.level_at(row.column)
    if level is None or not run.fills_parent or row.after_blank or row.kind is Value.NONE or row.key is None:
        return 0
    if scene.probe.lists_key(level.field, row.key):
        return 0
    return costs.STRANDED if level.has_scalar else costs.STRANDED_ALONE


def _follow_tab(scene: Scene, run: Run, row: Row, column: int) -> tuple[Run, float]:
    """A tab has to go in any case, so the only question is how wide it was meant to be."""
    tabs = row.indent.count("\t")
    width = (column - (len(row.indent) - tabs)) / tabs
    if width == run.tab_width != 0:
        return run, 0
    oddness = 0 if width == scene.habits.step.usual else 1 if width in _EDITOR_TAB_WIDTHS else 2 if width > 0 else 4
    return Run(tab_width=width), costs.TAB_WIDTH * (oddness + 2 * bool(run.tab_width))
