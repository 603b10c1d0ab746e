"""Run with `make soak`. It exits with 1 if anything fails to hold."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from benchmarks.soak.checks import checks, shown, turns
from benchmarks.soak.machines import QUEUES
from benchmarks.soak.trial import Size, run


@click.command(context_settings={"show_default": True})
@click.option("--pulls", type=click.IntRange(4), default=300)
@click.option("--repositories", type=click.IntRange(1), default=10)
@click.option("--pushes", type=click.IntRange(0), default=100, help="To the base branches.")
@click.option("--kills", type=click.IntRange(0), default=20, help="How often a worker gets SIGKILL.")
@click.option("--failing", type=click.FloatRange(0, 1), default=0.1, help="The share of GitHub's replies that fail.")
@click.option("--queue", "queues", type=click.Choice(QUEUES), multiple=True, default=QUEUES)
@click.option("--seed", default=1, help="It fixes what the authors do; timing decides what a kill or a failure hits.")
def main(queues: tuple[str, ...], **size: Any) -> None:
    """Soak the App on loopback, with a stand-in for GitHub.

    Some failing replies come after the write is stored. On Redis, a second machine also vanishes for good. It exits
    with 1 unless each verdict is right, nothing is posted twice or left running, memory stays level, and webhooks are
    answered in time.
    """
    results = [_holds_on(queue, Size(**size)) for queue in queues]
    sys.exit(0 if all(results) else 1)


def _holds_on(queue: str, size: Size) -> bool:
    directory = Path(tempfile.mkdtemp(prefix=f"preflux-soak-{queue}-"))
    seen = run(size, directory, on_redis=queue == "redis")
    click.echo(
        f"{queue}: {size.pulls} pull requests over {size.repositories} repositories in {seen.seconds:.0f} s;"
        f" {seen.kills} workers killed; {seen.failed_replies} of {seen.replies} replies failed; {turns(seen)}"
    )
    results = checks(seen, size.pulls)
    click.echo(shown(results))
    if holds := all(check.holds for check in results):
        shutil.rmtree(directory)
    else:
        click.echo(f"  The logs are in {directory}")
    return holds


if __name__ == "__main__":
    main()
