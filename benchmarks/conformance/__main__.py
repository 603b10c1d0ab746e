"""python -m benchmarks.conformance --help"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager

import click

from benchmarks.conformance import charts
from benchmarks.conformance.admission import compare as admission
from benchmarks.conformance.admission.trials import make_trials
from benchmarks.conformance.admission.truth import refusals
from benchmarks.conformance.answers import open_answers
from benchmarks.conformance.display import account, table
from benchmarks.conformance.mistakes import MUTATORS, UNTOUCHED, Mistake, make_mistakes, untouched
from benchmarks.conformance.prediction import Predictor
from benchmarks.conformance.references import compare as reference_trials
from benchmarks.conformance.references.truth import trials_with_symptoms
from benchmarks.conformance.samples import samples
from benchmarks.conformance.scoring import Result, Score, Trial
from benchmarks.conformance.truth import Fate, truth_of
from benchmarks.conformance.updates import compare
from benchmarks.conformance.updates.truth import updates
from scripts.api_server import FLUX_VERSION, KUBERNETES_VERSION

_KINDS = sorted({sample.kind for sample in samples()})
_PARTS = ("mistakes", "updates", "references", "charts", "admission")
_WRONG = (Result.MISS, Result.FALSE_ERROR, Result.WRONG_LINE, Result.CRASH)


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=1)
@click.option("--count", default=1000, type=click.IntRange(1), help="Mistakes, and trials of admission, to make.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(_KINDS), metavar="KIND", help="Only this kind.")
@click.option("--class", "sorts", multiple=True, type=click.Choice(list(MUTATORS)), help="Only this class.")
@click.option("--only", multiple=True, type=int, metavar="N", help="Only mistake #N, with its whole manifest.")
@click.option("--list", "list_wrong", is_flag=True, help="List each miss, false error, wrong line and crash.")
@click.option("--show", multiple=True, type=click.Choice([*map(str, Result)]), help="List the trials that end so.")
@click.option("--by-kind", is_flag=True, help="A row for each kind, not for each class.")
@click.option("--part", type=click.Choice(_PARTS), help="Only this part.")
def main(
    seed: int,
    count: int,
    kinds: Sequence[str],
    sorts: Sequence[str],
    only: Sequence[int],
    list_wrong: bool,
    show: Sequence[str],
    by_kind: bool,
    part: str | None,
) -> None:
    """Compare preflux with Flux and a real API server. Filters and --show can be repeated.

    Flux, Kubernetes' servers and etcd are installed from conda-forge, and the servers run on loopback. It exits with 1
    on any false error or crash, or if a part is short of its goal. No part tries admission webhooks, or other versions
    of Flux and Kubernetes.
    """
    os.environ["PREFLUX_OFFLINE"] = "1"
    shortfalls = []
    if part in (None, "mistakes"):
        chosen = [
            each
            for each in [*untouched(), *make_mistakes(seed, count)]
            if each.sample.kind in (kinds or _KINDS)
            if not sorts or each.sort in sorts
            if not only or each.number in only
        ]
        shortfalls += _mistakes(chosen, seed, bool(only), [*show, *(_WRONG if list_wrong else ())], by_kind)
    is_whole = not (part or kinds or sorts or only)
    if part == "updates" or is_whole:
        shortfalls += _updates(list_wrong)
    if part == "references" or is_whole:
        shortfalls += _references(list_wrong)
    if part == "charts" or is_whole:
        shortfalls += _charts(list_wrong)
    if part == "admission" or is_whole:
        shortfalls += _admission(seed, count, list_wrong)
    if shortfalls:
        sys.exit(f"\nShort of the goal: {', '.join(shortfalls)}. --list shows the trials.")


def _mistakes(chosen: Sequence[Mistake], seed: int, only: bool, show: Sequence[str], by_kind: bool) -> list[str]:
    trials = _try(chosen)
    for trial in sorted(trials, key=lambda trial: (trial.result, trial.mistake.sample.kind)):
        if only or trial.result in show:
            click.echo(f"{account(trial)}\n{trial.mistake.text if only else ''}")
    made = [trial for trial in trials if trial.mistake.sort != UNTOUCHED]
    if by_kind:
        groups = {kind: [trial for trial in made if trial.mistake.sample.kind == kind] for kind in _KINDS}
    else:
        groups = {sort: [trial for trial in made if trial.mistake.sort == sort] for sort in MUTATORS}
    covered = len({trial.mistake.sample.kind for trial in made})
    click.echo(f"Seed {seed}, {covered} kinds, Flux {FLUX_VERSION}, Kubernetes {KUBERNETES_VERSION}.\n")
    click.echo(table("Kind" if by_kind else "Class", groups | {"**all**": made}))
    return Score(trials).shortfalls()


def _updates(list_wrong: bool) -> list[str]:
    found = list(compare.outcomes(updates()))
    for each in (each for each in found if list_wrong and not each.agrees):
        click.echo(str(each))
    click.echo(f"\nUpdates, Kubernetes {KUBERNETES_VERSION}.\n\n{compare.table(found)}")
    return compare.shortfalls(found)


def _references(list_wrong: bool) -> list[str]:
    found = list(reference_trials.outcomes(trials_with_symptoms()))
    for each in (each for each in found if list_wrong and not each.agrees):
        click.echo(str(each))
    click.echo(f"\nReferences, Kubernetes {KUBERNETES_VERSION}.\n\n{reference_trials.table(found)}")
    return reference_trials.shortfalls(found)


def _charts(list_wrong: bool) -> list[str]:
    found = charts.outcomes()
    for each in (each for each in found if list_wrong and not each.agrees):
        click.echo(str(each))
    click.echo(f"\nCharts, Kubernetes {KUBERNETES_VERSION}.\n\n{charts.table(found)}")
    return [] if all(each.agrees for each in found) else ["charts on which preflux and helm differ"]


def _admission(seed: int, count: int, list_wrong: bool) -> list[str]:
    trials = make_trials(seed, count)
    found = list(admission.outcomes(trials, refusals(trials)))
    for each in (each for each in found if list_wrong and not each.agrees):
        click.echo(str(each))
    click.echo(f"\nAdmission, seed {seed}, Kubernetes {KUBERNETES_VERSION}.\n\n{admission.table(found)}")
    return admission.shortfalls(found)


def _try(mistakes: Sequence[Mistake]) -> list[Trial]:
    # The server is asked first, so that it is gone before preflux starts.
    with open_answers() as answers, _progress("Flux   ", len(mistakes)) as bar:
        texts = (mistakes[at].text for at in bar)
        truths = [truth_of(text, answers.complaint(text), answers.required_names) for text in texts]
    for mistake, truth in zip(mistakes, truths, strict=True):
        if mistake.sort == UNTOUCHED and truth.fate is not Fate.APPLIES:
            sys.exit(f"A sample of {mistake.sample.kind} is not valid: {truth.words}")
    predictor = Predictor()
    with _progress("preflux", len(mistakes)) as bar:
        return [Trial(mistakes[at], truths[at], predictor.predict(mistakes[at].text)) for at in bar]


def _progress(label: str, length: int) -> AbstractContextManager[Iterable[int]]:
    return click.progressbar(range(length), label=label, file=sys.stderr, hidden=not sys.stderr.isatty())


main()
