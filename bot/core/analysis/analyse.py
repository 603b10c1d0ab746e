"""The core's front door: trees in, a report out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bot.core.analysis.blame import Blame
from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.diff.changes import Changes
from bot.core.analysis.judging.verdict import causes
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.report import Coverage, Ignored, Report, Unchecked
from bot.core.analysis.settings_changes import settings_changes
from bot.core.analysis.unseen.coverage import coverage, stats, unchecked
from bot.core.flux.outline import Gap
from bot.core.passes import passes_kept_in
from bot.core.prose import Prose, say
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import proposed_settings, settings_of
from bot.core.source.merge import Landing
from bot.core.source.tree import ROOT, Tree
from bot.core.store import Store


def analyse(head: Tree, base: Tree | None = None, context: Context = OFFLINE, *, fork: Tree | None = None) -> Report:
    """With a base, only what the head brings is a finding; with their merge base too, what merging it brings.

    Raises PrefluxError if it reaches no verdict.
    """
    with passes_kept_in(Store(context.cache)):
        blame = Blame(head, base, fork, context)
    fleet, before = blame.verdict.fleet, blame.before
    presenter = Presenter(fleet, before.fleet if before else None, blame.merge)
    standing = set(unchecked(before.fleet)) if before else set()
    return Report(
        tuple(blame.diagnostics(presenter)),
        tuple(Unchecked(gap.path, presenter.secrets.prose(gap.reason), gap in standing) for gap in _gaps(blame)),
        stats(fleet),
        tuple(map(presenter.secrets.prose, dict.fromkeys(_assumptions(blame)))),
        tuple(map(presenter.diagnostic, blame.old)),
        _coverage(blame),
        tuple(_ignored(blame, presenter)),
        _changes(blame),
        is_advisory=_is_advisory(blame.merge),
        settings_changes=tuple(settings_changes(blame.merge.result, blame.merge.base)) if before else (),
        is_base_unseen=blame.base_failure is not None,
        had_clusters=before is not None and any(each.is_cluster for each in before.fleet.outlines),
    )


def _is_advisory(merge: Landing) -> bool:
    return settings_of(merge.base).advisory and proposed_settings(merge.result, merge.base).advisory


def _coverage(blame: Blame) -> Coverage | None:
    if blame.before is None:
        return None
    counted = coverage(blame.verdict.fleet, blame.before.fleet)
    return Coverage(counted.changed + len(blame.undecided), counted.checked)


def _changes(blame: Blame) -> Changes | None:
    if blame.before is None or blame.base_failure:
        return None
    from bot.core.analysis.diff.describe import describe  # a check with no base starts sooner without it

    return describe(blame.verdict.fleet, blame.before.fleet)


def _gaps(blame: Blame) -> Iterator[Gap]:
    if blame.base_failure:
        lost = say("so nothing shows what its repair deletes or cannot update")
        yield Gap(ROOT, say("the base could not be analysed, {}: {}", lost, blame.base_failure))
    for path in dict.fromkeys(cause[0].finding.span.path for cause in blame.undecided):
        yield Gap(path, say("a fault here counts as old, but this repair is too large to tell whether it brings it"))
    if blame.merge.conflict:
        reason = say("this conflicts with the base branch, so the head was compared with the merge base, unmerged")
        yield Gap(blame.merge.conflict, reason)
    for name, count in Counter(cause[0].rule.name for cause in blame.turned_off).items():
        yield Gap(FILE_NAME, say("the rule {} is off, and has {} to report", name, count))
    yield from unchecked(blame.verdict.fleet, blame.verdict.base)


def _assumptions(blame: Blame) -> Iterator[Prose]:
    if blame.merge.fork:
        yield say("the base branch has moved on, so the change was judged as merged into it")
    for cluster in blame.verdict.fleet.outlines:
        yield from cluster.assumptions


def _ignored(blame: Blame, presenter: Presenter) -> Iterator[Ignored]:
    for cause in causes(blame.ignored):
        is_new = any(each.identity not in blame.ignored_before for each in cause)
        yield Ignored(presenter.diagnostic(cause), blame.ignored[cause[0]], is_new)
