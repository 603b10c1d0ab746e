"""The `preflux` command. It exits 0 with no error, 1 with an error, and 2 when it could not do its job."""

from __future__ import annotations

import logging
import sys
from pathlib import Path

import click

from bot.cli.checkout import base_and_fork, open_checkout
from bot.cli.diff import diff as diff_command
from bot.cli.options import entry_option, format_option, offline_option, path_argument, show
from bot.cli.replay import replay
from bot.core.analysis.analyse import analyse
from bot.core.analysis.manifests import render
from bot.core.analysis.repair import repair
from bot.core.errors import PrefluxError
from bot.core.rules.registry import DOCS
from bot.core.settings.read import perhaps_meant
from bot.core.source.directory import write_changes
from bot.report import text
from bot.report.json_format import as_json
from bot.report.rule_docs import rule_list
from bot.report.visible import visible

FOUND_ERRORS, NO_VERDICT = 1, 2


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="preflux")
def preflux() -> None:
    """Find what would stop Flux in a repository, at the line that causes it."""


@preflux.command()
@path_argument
@click.option("--base", metavar="REF", help="Report only what merging into REF would bring.")
@entry_option
@format_option
@offline_option
def check(path: Path, base: str | None, entries: tuple[str, ...], form: str, offline: bool) -> int:
    """Check the repository at PATH."""
    checkout = open_checkout(path, entries, offline)
    tip, fork = (None, None) if base is None else base_and_fork(path, base)
    report = analyse(checkout.tree, tip, checkout.context, fork=fork)
    show(as_json(report) if form == "json" else text.as_text(report))
    return FOUND_ERRORS if report.errors else 0


@preflux.command()
@path_argument
@click.option("--unsafe", is_flag=True, help="Also make the fixes that are a good guess.")
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@entry_option
@offline_option
def fix(path: Path, unsafe: bool, diff: bool, entries: tuple[str, ...], offline: bool) -> int:
    """Write the safe fixes to the files at PATH."""
    checkout = open_checkout(path, entries, offline)
    repaired = repair(checkout.tree, checkout.context, unsafe=unsafe)
    if diff:
        click.echo(repaired.patch.encode(errors="surrogateescape"), nl=False)
    else:
        write_changes(path, checkout.tree, repaired.tree)
    verb = "would fix" if diff else "fixed"
    lines = [f"{verb} {text.one_line(each)}" for each in repaired.fixed]
    lines += [f"left {text.one_line(each)}" for each in repaired.remaining]
    summary = (
        f"{verb.capitalize()} {text.count(len(repaired.fixed), 'finding')}. Left: {text.tally(repaired.remaining)}"
    )
    show("\n".join([*lines, summary]), err=diff)
    return FOUND_ERRORS if any(each.severity == "error" for each in repaired.remaining) else 0


@preflux.command()
@path_argument
@entry_option
@offline_option
def build(path: Path, entries: tuple[str, ...], offline: bool) -> int:
    """Print every object that Flux would apply. The values of Secrets are masked."""
    checkout = open_checkout(path, entries, offline)
    rendering = render(checkout.tree, checkout.context)
    for each in rendering.manifests:
        owner = each.kustomization + (f", chart of HelmRelease {each.release}" if each.release else "")
        click.echo(f"---\n# {visible(each.cluster)}: {visible(owner)}\n{each.yaml}", nl=False)
    for block in filter(None, [*map(text.diagnostic, rendering.failures), text.not_checked(rendering.unchecked)]):
        show(block + "\n", err=True)
    return FOUND_ERRORS if rendering.failures else 0


@preflux.command()
@click.argument("rule", required=False)
def explain(rule: str | None) -> int:
    """Say what RULE checks, why, and how to repair it. With no RULE, list them all."""
    if rule is not None and rule not in DOCS:
        near = perhaps_meant(rule, list(DOCS))
        raise PrefluxError(f"there is no rule {rule}{near if near.parts else '; `preflux explain` lists them'}")
    show(f"{rule}\n\n{DOCS[rule]}" if rule else rule_list(DOCS))
    return 0


@preflux.command()
def serve() -> int:
    """Run the GitHub App. With no credentials yet, serve the page that registers it."""
    from bot.server.serve import serve as run_server  # PyGithub alone takes most of a second to import

    run_server()
    return 0


@preflux.command()
def worker() -> int:
    """Do the jobs of a server on another machine. It needs REDIS_URL and the App's credentials."""
    from bot.server.serve import work

    work()
    return 0


preflux.add_command(diff_command)
preflux.add_command(replay)


def main() -> None:
    try:
        sys.exit(preflux(prog_name="preflux", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("preflux: interrupted", err=True)
    except PrefluxError as error:
        click.echo(f"preflux: {visible(str(error))}", err=True)
    except Exception:
        # Python's own status for a crash is 1, which here would mean "the repository has an error".
        logging.exception("preflux crashed, which is a bug; it has no verdict on the repository")
    sys.exit(NO_VERDICT)
