"""`preflux explain`."""

from __future__ import annotations

import click

from bot.cli.options import show
from bot.core.errors import PrefluxError


@click.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> int:
    """Say what RULE checks, why, and how to repair it. With no RULE, list them all."""
    from bot.core.rules.registry import DOCS
    from bot.core.settings.read import perhaps_meant
    from bot.report.rule_docs import rule_list

    if rule is not None and rule not in DOCS:
        near = perhaps_meant(rule, list(DOCS))
        raise PrefluxError(f"there is no rule {rule}{near if near.parts else '; `preflux explain` lists them'}")
    show(f"{rule}\n\n{DOCS[rule]}" if rule else rule_list(DOCS))
    return 0
