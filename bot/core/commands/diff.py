"""The rendered diff alone, with none of the cost of proving fixes."""

from __future__ import annotations

from msgspec import Struct

from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.diff.changes import Changes
from bot.core.analysis.pipeline import Analysis
from bot.core.analysis.presenting.present import Presenter, chart_refusal
from bot.core.analysis.report import Diagnostic, NotInGit, Unchecked
from bot.core.analysis.unseen.coverage import not_rendered, old_gaps
from bot.core.errors import PrefluxError
from bot.core.source.tree import Tree


class Preview(Struct, frozen=True):
    changes: Changes
    unchecked: tuple[Unchecked, ...]
    """What could not be rendered, whether or not the change touches it."""
    conflict: str | None
    """A path that cannot be merged. The changes are then those since the merge base."""
    refusals: tuple[Diagnostic, ...] = ()
    """The new findings that a chart explains in its own words."""
    not_in_git: tuple[NotInGit, ...] = ()


def preview(head: Tree, base: Tree, context: Context = OFFLINE, *, merge_base: Tree | None = None) -> Preview:
    analysis = Analysis(head, base, merge_base, context)
    if analysis.changes is None or analysis.before is None:
        raise PrefluxError(analysis.base_failure)
    gaps, old = not_rendered(analysis.result.fleet), old_gaps(analysis.result.fleet, analysis.before.fleet)
    unchecked = tuple(Unchecked(gap.path, analysis.secrets.message(gap.reason), gap in old) for gap in gaps)
    presenter = Presenter(analysis.secrets, analysis.merge)
    refusals = tuple(presenter.diagnostic(group) for group in analysis.new if chart_refusal(group[0].flux_says))
    return Preview(analysis.changes, unchecked, analysis.merge.conflict, refusals, analysis.not_in_git)
