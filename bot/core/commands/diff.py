"""The rendered diff alone, with none of the cost of proving fixes."""

from __future__ import annotations

from msgspec import Struct

from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.diff.changes import Changes
from bot.core.analysis.diff.describe import describe
from bot.core.analysis.pipeline import Analysis
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Unchecked
from bot.core.analysis.unseen.coverage import not_rendered
from bot.core.errors import PrefluxError
from bot.core.source.tree import Tree


class Preview(Struct, frozen=True):
    changes: Changes
    unchecked: tuple[Unchecked, ...]
    """What could not be rendered, whether or not the change touches it."""
    conflict: str | None
    """A path that cannot be merged. The changes are then those since the merge base."""


def preview(head: Tree, base: Tree, context: Context = OFFLINE, *, merge_base: Tree | None = None) -> Preview:
    analysis = Analysis(head, base, merge_base, context)
    if analysis.base_failure:
        raise PrefluxError(analysis.base_failure)
    assert analysis.before
    before, after = analysis.before.fleet, analysis.result.fleet
    secrets = Secrets(after, before)
    unchecked = tuple(Unchecked(gap.path, secrets.message(gap.reason)) for gap in not_rendered(after))
    return Preview(describe(after, before, secrets), unchecked, analysis.merge.conflict)
