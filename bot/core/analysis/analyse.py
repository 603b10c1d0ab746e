"""The core's front door: trees in, a report out."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.analysis.compare import split
from bot.core.analysis.coverage import coverage, stats, unchecked
from bot.core.analysis.judge import Examiner, Verdict, causes
from bot.core.analysis.present import Presenter
from bot.core.analysis.prove import Prover
from bot.core.analysis.report import Report, Unchecked
from bot.core.errors import PrefluxError
from bot.core.flux.fleet import Gap
from bot.core.prose import say
from bot.core.source.tree import ROOT, Tree


def analyse(
    head: Tree, base: Tree | None = None, *, entries: Sequence[str] = (), repository_urls: Sequence[str] = ()
) -> Report:
    """With a base, only what the head brings is a finding. Raises PrefluxError if it reaches no verdict."""
    examiner = Examiner(entries, repository_urls)
    before: Verdict | None = None
    gaps = []
    if base is not None:
        try:
            before = examiner.examine(base)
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
    return Report(
        tuple(presenter.diagnostic(cause, fixes.get(whole[cause[0]])) for cause in blamed),
        tuple(Unchecked(gap.path, presenter.secrets.prose(gap.reason)) for gap in gaps + unchecked(fleet)),
        stats(fleet),
        tuple(map(presenter.secrets.prose, assumptions)),
        tuple(map(presenter.diagnostic, causes(old))),
        coverage(fleet, before.fleet) if before else None,
    )
