"""Run with `make bench`. It exits with 1 if a run gave a wrong result; a missed target is only reported."""

from __future__ import annotations

import os
import platform
import signal
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.checkout import CloneError
from benchmarks.speed.fleet import FEWEST_KUSTOMIZATIONS
from benchmarks.speed.history import compare_builds
from benchmarks.speed.parts import TARGET_SCALE, Plan, checkout_section, fleet_sections
from benchmarks.speed.policies import policies_section
from benchmarks.speed.programs import FLUX_LOCAL_VERSION
from benchmarks.speed.table import Section, markdown, side_by_side
from bot.core.errors import PrefluxError
from bot.core.source.directory import read_directory
from bot.core.tools.programs import KUSTOMIZE
from scripts.api_server import FLUX_VERSION

_BESIDE_PEERS = ("cli", "webhook", "peers")
_OF_A_CHECKOUT = (*_BESIDE_PEERS, "policies")
_OF_THE_FLEET = ("fleet", "fleet-peers")


@click.command(context_settings={"show_default": True})
@click.argument("checkout", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--part",
    "parts",
    type=click.Choice(_OF_A_CHECKOUT + _OF_THE_FLEET),
    multiple=True,
    help="Repeat it for each. The first four need CHECKOUT. By default, all but fleet-peers, which is slow.",
)
@click.option(
    "--against",
    metavar="BUILD",
    help="A revision or a checkout of preflux to time beside this one, on CHECKOUT's last commits. Then only the"
    " parts that are named run too.",
)
@click.option("--last", type=click.IntRange(1), default=12, help="The commits that --against is timed on.")
@click.option("--clusters", type=click.IntRange(1), default=5, help="Of the seeded fleet at 1x.")
@click.option("--kustomizations", type=click.IntRange(FEWEST_KUSTOMIZATIONS), default=100, help="In each cluster.")
@click.option("--scale", type=click.IntRange(1), default=TARGET_SCALE, help="Of the larger fleet; 1 leaves it out.")
@click.option("--repeats", type=click.IntRange(1), default=5, help="At most: repeats end once they have taken 30 s.")
@click.option("--seed", type=click.IntRange(0), default=1)
def main(
    checkout: Path | None,
    parts: tuple[str, ...],
    against: str | None,
    last: int,
    clusters: int,
    kustomizations: int,
    scale: int,
    repeats: int,
    seed: int,
) -> None:
    """Time preflux on a seeded fleet, and on a copy of CHECKOUT beside its peers or beside another build.

    It runs offline, so neither preflux nor a peer renders a remote chart. The peers need a CHECKOUT that names no
    remote base. Each warm run has a new edit of one file. A run counts only if its verdict equals the first cold run's,
    and a peer's only if it prints nine in ten of preflux's objects.
    """
    if not checkout and (stranded := [part for part in parts if part in _OF_A_CHECKOUT]):
        raise click.UsageError(f"--part {stranded[0]} needs a CHECKOUT")
    if against and not checkout:
        raise click.UsageError("--against needs a CHECKOUT")
    plan = Plan(parts if parts or against else (*_OF_A_CHECKOUT, "fleet"), repeats, seed)

    def sections(scratch: Path) -> Iterator[Section]:
        if checkout and set(plan.parts) & set(_OF_A_CHECKOUT):
            files = {name: file.blob.data for name, file in read_directory(checkout).files.items()}
            if set(plan.parts) & set(_BESIDE_PEERS):
                yield checkout_section(checkout.resolve().name, files, plan, scratch)
            if "policies" in plan.parts:
                yield policies_section(checkout.resolve().name, files, repeats, seed, scratch / "policies")
        if set(plan.parts) & set(_OF_THE_FLEET):
            yield from fleet_sections(clusters, kustomizations, scale, plan, scratch)

    click.echo(_setting(seed))
    has_failed = False
    try:
        with tempfile.TemporaryDirectory(prefix="preflux-bench-") as scratch:
            if checkout and against:
                compared = compare_builds(checkout, against, last, repeats, Path(scratch, "history"))
                click.echo(side_by_side(f"{checkout.resolve().name}: the last {last} commits", against, compared))
                has_failed = any(each.ours.failure or each.theirs.failure for each in compared)
            for section in sections(Path(scratch)):
                click.echo(markdown(section))
                has_failed |= any(row.failure for row in section.rows)
    except (PrefluxError, CloneError) as error:
        raise click.ClickException(str(error)) from error
    sys.exit(has_failed)


def _setting(seed: int) -> str:
    return (
        f"{os.cpu_count()} cores ({platform.system()}, {platform.machine()}), load {os.getloadavg()[0]:.1f} at the"
        f" start; preflux {version('preflux')} on Python {platform.python_version()}, kustomize {KUSTOMIZE.series},"
        f" flux {FLUX_VERSION}, flux-local {FLUX_LOCAL_VERSION}; seed {seed}.\n"
        "Times include start-up. Memory is sampled, and summed over all of a run's processes.\n"
    )


if __name__ == "__main__":
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that the server is stopped too
        signal.signal(number, signal.default_int_handler)
    main()
