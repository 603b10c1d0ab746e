"""The core's front door: trees in, a report out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.pipeline import Analysis
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.report import Coverage, Diagnostic, Ignored, Report, Unchecked
from bot.core.analysis.settings_changes import settings_changes
from bot.core.analysis.tree_result import grouped_findings
from bot.core.analysis.unseen.coverage import coverage, old_gaps, stats, unchecked
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import Gap
from bot.core.message import Message, msg
from bot.core.rules.finding import Finding
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import proposed_settings, settings_files, settings_of
from bot.core.source.tree import Tree


def analyse(
    head: Tree, base: Tree | None = None, context: Context = OFFLINE, *, merge_base: Tree | None = None
) -> Report:
    """With a base, only what the head brings is a finding; with their merge base too, what merging it brings.

    Raises PrefluxError if it reaches no verdict.
    """
    analysis = Analysis(head, base, merge_base, context)
    presenter = Presenter(analysis.secrets, analysis.merge)
    return report_of(analysis, context, presenter, tuple(analysis.diagnostics(presenter)))


def report_of(analysis: Analysis, context: Context, presenter: Presenter, new: tuple[Diagnostic, ...]) -> Report:
    fleet, before, merge = analysis.result.fleet, analysis.before, analysis.merge
    preexisting = old_gaps(fleet, before.fleet) - set(analysis.left_open) if before else set()
    preexisting.update(map(_gap_of, set(analysis.unseen) - set(analysis.newly_unseen)) if before else ())
    masked = presenter.secrets.message
    return Report(
        new,
        tuple(Unchecked(gap.path, masked(gap.reason), gap in preexisting) for gap in dict.fromkeys(_gaps(analysis))),
        stats(fleet),
        tuple(map(masked, dict.fromkeys(_assumptions(analysis, fleet)))),
        tuple(map(presenter.diagnostic, analysis.old)),
        _coverage(analysis),
        tuple(_ignored(analysis, presenter)),
        analysis.changes,
        is_advisory=_is_advisory(analysis, context),
        settings_changes=tuple(map(masked, settings_changes(fleet, merge.base))) if before else (),
        is_base_unseen=analysis.base_failure is not None,
        had_clusters=before is not None and any(each.is_cluster for each in before.fleet.summaries),
        unchecked_images=len({it.group_key for each in analysis.unseen if each.hook == "image" for it in each.parts}),
        settings_files=tuple(settings_files(merge.head if before is None else merge.base)),
        old_assumptions=frozenset(map(masked, _assumptions(analysis, before.fleet))) if before else frozenset(),
        distinct_coverage=_coverage(analysis, distinct=True),
        not_in_git=analysis.not_in_git,
        has_conflict=merge.conflict is not None,
    )


def _is_advisory(analysis: Analysis, context: Context) -> bool:
    """An error of a locked rule always blocks."""
    head, base = analysis.merge.result, analysis.merge.base
    is_asked = all(
        each.under(context.organisation).advisory for each in (settings_of(base), proposed_settings(head, base))
    )
    return is_asked and not any(each.is_locked and each.severity == "error" for group in analysis.new for each in group)


def _coverage(analysis: Analysis, *, distinct: bool = False) -> Coverage | None:
    if analysis.before is None:
        return None
    fleets = analysis.result.fleet, analysis.before.fleet
    return coverage(*fleets, analysis.newly_unseen, len(analysis.left_open), distinct=distinct)


def _gaps(analysis: Analysis) -> Iterator[Gap]:
    yield from analysis.base_gaps
    yield from analysis.left_open
    if analysis.merge.conflict:
        reason = msg("this conflicts with the base branch, so the change was checked without its newer commits")
        yield Gap(analysis.merge.conflict, reason)
    for name, count in Counter(group[0].rule for group in analysis.turned_off).items():
        yield Gap(FILE_NAME, msg("the rule {} is off, and has {} to report", name, count))
    yield from map(_gap_of, analysis.unseen)
    yield from unchecked(analysis.result.fleet, analysis.result.base)


def _gap_of(finding: Finding) -> Gap:
    return Gap(finding.span.path, finding.message)


def _assumptions(analysis: Analysis, fleet: Fleet) -> Iterator[Message]:
    if analysis.merge.merge_base and fleet is analysis.result.fleet:
        yield msg("the base branch has moved on, so the change was judged as merged into it")
    if (organisation := fleet.settings.organisation) and not organisation.is_hidden:
        yield msg("the organisation's {} holds here too", organisation.file.path)
    for cluster in fleet.summaries:
        yield from cluster.assumptions


def _ignored(analysis: Analysis, presenter: Presenter) -> Iterator[Ignored]:
    for group in grouped_findings(analysis.ignored):
        is_new = any(each.identity not in analysis.ignored_before for each in group)
        yield Ignored(presenter.diagnostic(group), analysis.ignored[group[0]], is_new)
