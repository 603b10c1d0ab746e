"""`preflux diff`. A change is its result, not a failure, so it exits 0 whatever it finds."""

from __future__ import annotations

from pathlib import Path

import click

from bot.cli.options import entry_option, offline_option, path_argument, show


@click.command()
@path_argument
@click.option("--base", metavar="REF", required=True, help="The branch that the change would be merged into.")
@entry_option
@offline_option
def diff(path: Path, base: str, entries: tuple[str, ...], offline: bool) -> int:
    """Show what merging into REF would do to each cluster. The values of Secrets are masked."""
    from bot.cli.checkout import base_and_merge_base, open_checkout, with_progress
    from bot.core.commands.diff import preview
    from bot.report.diff_text import changes_as_text
    from bot.report.text import not_checked
    from bot.report.visible import for_a_log

    checkout = open_checkout(path, entries, offline)
    tip, fork = base_and_merge_base(path, base, checkout.tree)
    with with_progress(checkout.context) as context:
        result = preview(checkout.tree, tip, context, fork=fork)
    if result.conflict:
        conflict = for_a_log(result.conflict)
        show(f"{conflict} conflicts with the base, so this is the diff since the merge base.\n", err=True)
    if result.unchecked:
        show(not_checked(result.unchecked) + "\n", err=True)
    show(changes_as_text(result.changes))
    return 0
