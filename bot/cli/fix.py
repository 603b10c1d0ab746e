"""`preflux fix`."""

from __future__ import annotations

from pathlib import Path

import click

from bot.cli.ending import FOUND_ERRORS
from bot.cli.options import entry_option, offline_option, path_argument, show, way_to_root


@click.command()
@path_argument
@click.option("--unsafe", is_flag=True, help="Also make the fixes that are a good guess.")
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@entry_option
@offline_option
def fix(path: Path, unsafe: bool, diff: bool, entries: tuple[str, ...], offline: bool) -> int:
    """Write the safe fixes to the repository at PATH, by default the one that you are in."""
    from bot.cli.checkout import open_checkout, with_progress
    from bot.core.commands.fix import repair
    from bot.core.source.directory import write_changes
    from bot.report import text
    from bot.report.paths import finding_under
    from bot.report.wording import count

    checkout = open_checkout(path, entries, offline)
    with with_progress(checkout.context) as context:
        repaired = repair(checkout.tree, context, unsafe=unsafe)
    if diff:
        click.echo(repaired.patch.encode(errors="surrogateescape"), nl=False)
    else:
        write_changes(path, checkout.tree, repaired.tree)
    verb = "would fix" if diff else "fixed"
    lines = [f"{verb} {text.one_line(finding_under(way_to_root(), each))}" for each in repaired.fixed]
    lines += [f"left {text.one_line(finding_under(way_to_root(), each))}" for each in repaired.remaining]
    summary = f"{verb.capitalize()} {count(len(repaired.fixed), 'finding')}. Left: {text.tally(repaired.remaining)}"
    show("\n".join([*lines, summary]), err=diff)
    return FOUND_ERRORS if any(each.severity == "error" for each in repaired.remaining) else 0
