"""The `preflux` command. It exits 0 with no error, 1 with an error, and 2 when it could not do its job."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any, NamedTuple

import click

from bot.cli.ending import NO_VERDICT, end_as_interrupted, end_on_a_closed_pipe, reason_for
from bot.cli.options import show


class _Listed(NamedTuple):
    module: str
    summary: str
    examples: tuple[str, ...]


_COMMANDS = {
    "check": _Listed(
        "check",
        "Report what would stop Flux.",
        ("check", "check --base origin/main", "check --entry clusters/prod", "check --format sarif > preflux.sarif"),
    ),
    "fix": _Listed("fix", "Repair what has a proved fix.", ("fix", "fix --unsafe --diff")),
    "build": _Listed("build", "Print every object that Flux would apply.", ("build --entry clusters/prod",)),
    "diff": _Listed("diff", "Show what a change would do to each cluster.", ("diff --base origin/main",)),
    "replay": _Listed("replay", "Show which past commits would have been stopped.", ("replay --last 100",)),
    "explain": _Listed("explain", "Describe a rule, or list them all.", ("explain", "explain missing-namespace")),
    "doctor": _Listed("doctor", "Say what preflux finds here, and what it cannot see.", ("doctor --offline",)),
    "serve": _Listed("serve", "Run the GitHub App.", ("serve",)),
    "worker": _Listed("serve", "Do a server's jobs on another machine.", ("worker",)),
}


def _examples(*lines: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  preflux {line}" for line in lines)])


class _LazyGroup(click.Group):
    """Imports a command only to run it: all of them together take longer to import than a warm check takes."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name:
            command = getattr(import_module(f"bot.cli.{_COMMANDS[name].module}"), name)
            command.epilog = _examples(*_COMMANDS[name].examples)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit 1, which here means "the repository has an error"
            end_on_a_closed_pipe()


@click.group(
    cls=_LazyGroup,
    commands=[click.Command(name, short_help=listed.summary) for name, listed in _COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_examples("check", "check --base origin/main", "fix", "check --help")
    + "\n\nThe exit status is 0 with no error, 1 with an error, and 2 with no verdict.",
)
@click.version_option(package_name="preflux")
def preflux() -> None:
    """Find what would stop Flux in a repository, at the line that causes it."""
    # Git sets these for a hook, and they would override PATH. GIT_INDEX_FILE stays: it holds the commit being made.
    for name in ("GIT_DIR", "GIT_WORK_TREE"):
        os.environ.pop(name, None)


def main() -> None:
    try:
        sys.exit(preflux(prog_name="preflux", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        end_as_interrupted()
    except Exception as error:  # Python's own status for a crash is 1 too
        show(f"preflux: {reason_for(error)}", err=True)
    sys.exit(NO_VERDICT)
