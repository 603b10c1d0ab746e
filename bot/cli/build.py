"""`preflux build`."""

from __future__ import annotations

from pathlib import Path

import click

from bot.cli.ending import FOUND_ERRORS
from bot.cli.options import entry_option, offline_option, path_argument, show, way_to_root


@click.command()
@path_argument
@entry_option
@offline_option
def build(path: Path, entries: tuple[str, ...], offline: bool) -> int:
    """Print every object that Flux would apply. The values of Secrets are masked."""
    from bot.cli.checkout import open_checkout, with_progress
    from bot.core.commands.build import render
    from bot.report import text
    from bot.report.paths import finding_under, gap_under
    from bot.report.visible import visible

    checkout = open_checkout(path, entries, offline)
    with with_progress(checkout.context) as context:
        rendering = render(checkout.tree, context)
    for each in rendering.manifests:
        owner = each.kustomization + (f", chart of HelmRelease {each.release}" if each.release else "")
        click.echo(f"---\n# {visible(each.cluster)}: {visible(owner)}\n{each.yaml}", nl=False)
    blocks = [text.diagnostic(finding_under(way_to_root(), each)) for each in rendering.failures]
    blocks.append(text.not_checked([gap_under(way_to_root(), each) for each in rendering.unchecked]))
    for block in filter(None, blocks):
        show(block + "\n", err=True)
    return FOUND_ERRORS if rendering.failures else 0
