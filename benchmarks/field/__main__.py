"""Run with `make field CLONES=DIR`. It exits with 1 if a healthy repository does not hold, or a clone is lacking."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click

from benchmarks.builds import PROJECT, Build, NoVerdictError
from benchmarks.checkout import Checkout, CloneError, clone_of
from benchmarks.field.trials import Outcome, Row, breakage, differences, healthy, rows_of

Trial = Callable[[Row, Checkout, Build], Outcome]
_TRIALS: dict[str, Trial] = {"healthy": healthy, "breakages": breakage}


@click.command(context_settings={"show_default": True})
@click.argument("only", nargs=-1)
@click.option(
    "--clones",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="It holds a clone of each repository, as OWNER+NAME.",
)
@click.option("--trial", type=click.Choice(list(_TRIALS)), default="healthy")
@click.option("--against", metavar="BUILD", help="A revision or a checkout of preflux to compare this one with.")
@click.option(
    "--list",
    "listed",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Other rows than the project's, with the same columns.",
)
@click.option(
    "--catalog",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="A copy of a catalog of schemas. With none, only the shipped schemas and the repositories' own serve.",
)
def main(
    only: tuple[str, ...], clones: Path, trial: str, against: str | None, listed: Path | None, catalog: str | None
) -> None:
    """Try preflux, offline, on public repositories: all that are listed, or those whose name contains one of ONLY.

    It gives preflux no settings. A healthy repository holds if it gets its true errors and no other, and at least the
    listed number of objects is rendered. For a clone that is lacking, it prints the command that makes it.
    """
    rows = rows_of(listed or Path(__file__).with_name(f"{trial}.tsv"))
    rows = [row for row in rows if not only or any(part in row["repository"] for part in only)]
    if not rows:
        raise click.UsageError("no listed repository has such a name")
    os.environ["PREFLUX_CATALOG"] = catalog or "off"
    held, changes, lacking, objects, schemaless = Counter[str](), Counter[str](), 0, 0, 0
    with tempfile.TemporaryDirectory(prefix="preflux-field-") as scratch:
        builds = {"this build": Build.named(str(PROJECT), Path(scratch, "this"))}
        try:
            builds |= {against: Build.named(against, Path(scratch, "other"))} if against else {}
        except CloneError as error:
            raise click.BadParameter(str(error), param_hint="--against") from error
        for row in rows:
            title = f"{row['repository']} {row['commit']}"
            try:
                outcomes = _outcomes(_TRIALS[trial], row, clones, list(builds.values()))
            except CloneError as error:
                click.echo(f"NOT RUN {title}: {error}")
                lacking += 1
                continue
            held.update(name for name, outcome in zip(builds, outcomes, strict=True) if outcome.holds)
            objects, schemaless = objects + outcomes[0].objects, schemaless + outcomes[0].schemaless
            click.echo(f"{'ok     ' if outcomes[0].holds else 'FAILS  '} {title}: {outcomes[0].summary}")
            for line in _details(*outcomes):
                click.echo(f"        {line}")
                changes[line[0]] += 1
    if objects:
        click.echo(f"objects with no schema: {schemaless} of {objects} ({schemaless / objects:.1%})")
    for name in builds:
        click.echo(f"{name}: {held[name]} of {len(rows)} {'hold' if trial == 'healthy' else 'are flagged'}")
    if against:
        click.echo(f"findings since {against}: {changes['+']} came, {changes['-']} went")
    sys.exit(bool(lacking) or (trial == "healthy" and held["this build"] < len(rows)))


def _outcomes(trial: Trial, row: Row, clones: Path, builds: list[Build]) -> list[Outcome]:
    name, outcomes = row["repository"], []
    with tempfile.TemporaryDirectory(prefix="preflux-field-") as scratch:
        checkout = Checkout(clone_of(name, clones), [f"https://github.com/{name}"], Path(scratch))
        for build in builds:
            try:
                outcomes.append(trial(row, checkout, build))
            except NoVerdictError as error:
                outcomes.append(Outcome(False, f"no verdict: {error}"))
    return outcomes


def _details(now: Outcome, before: Outcome | None = None) -> list[str]:
    if before is None:
        return [] if now.holds else [str(each) for each in now.findings if each.severity == "error"]
    return [*([f"was {before.summary}"] if before.summary != now.summary else []), *differences(before, now)]


if __name__ == "__main__":
    main()
