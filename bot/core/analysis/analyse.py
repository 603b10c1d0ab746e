"""The core's front door: trees in, a report out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from bot.core.analysis.compare import split
from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.coverage import coverage, stats, unchecked
from bot.core.analysis.diff.describe import describe
from bot.core.analysis.judge import Examiner
from bot.core.analysis.present import Presenter
from bot.core.analysis.prove import Prover
from bot.core.analysis.report import Ignored, Report, Unchecked
from bot.core.analysis.verdict import Verdict, causes
from bot.core.errors import PrefluxError
from bot.core.flux.fleet import Gap
from bot.core.prose import say
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import settings_of
from bot.core.source.tree import ROOT, Tree


def analyse(head: Tree, base: Tree | None = None, context: Context = OFFLINE, *, fork: Tree | None = None) -> Report:
    """With a base, only what the head brings is a finding. Raises PrefluxError if it reaches no verdict."""
    examiner = Examiner(context)
    before: Verdict | None = None
    gaps = []
    if base is not None:
        try:
            before = examiner.examine(base, more_entries=settings_of(head).entries)
        except PrefluxError as error:
            # Otherwise no change could ever repair such a base.
            gaps.append(Gap(ROOT, say("the base could not be analysed, so every fault is new: {}", str(error))))
            before = examiner.examine(Tree())
    verdict = examiner.examine(head, before.fleet if before else None)
    fleet, presenter = verdict.fleet, Presenter(verdict.fleet)
    new, old = split(verdict, before) if before else (list(verdict.findings), [])
    blamed = causes(new)
    # A fix also reaches the clusters in which its cause is old, so it is proved for all of them.
    whole = {each: cause for cause in causes(verdict.findings) for each in cause}
    fixes = Prover(examiner, verdict).best_fixes([whole[cause[0]] for cause in blamed])
    assumptions = dict.fromkeys(each for cluster in fleet.clusters for each in cluster.assumptions)
    for name, count in Counter(cause[0].rule.name for cause in causes(verdict.turned_off)).items():
        gaps.append(Gap(FILE_NAME, say("the rule {} is off, and has {} to report", name, count)))
    return Report(
        tuple(presenter.diagnostic(cause, fixes.get(whole[cause[0]])) for cause in blamed),
        tuple(Unchecked(gap.path, presenter.secrets.prose(gap.reason)) for gap in gaps + unchecked(fleet)),
        stats(fleet),
        tuple(map(presenter.secrets.prose, assumptions)),
        tuple(map(presenter.diagnostic, causes(old))),
        coverage(fleet, before.fleet) if before else None,
        tuple(_ignored(verdict, before, presenter)),
        describe(fleet, before.fleet) if before else None,
    )


def _ignored(verdict: Verdict, before: Verdict | None, presenter: Presenter) -> Iterator[Ignored]:
    standing = {each.identity for each in before.ignored} if before else set()
    for cause in causes(verdict.ignored):
        is_new = any(each.identity not in standing for each in cause)
        yield Ignored(presenter.diagnostic(cause), verdict.ignored[cause[0]], is_new)
