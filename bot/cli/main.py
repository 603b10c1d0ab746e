"""The `preflux` command. It exits 0 with no error, 1 with an error, and 2 when it could not do its job."""

from __future__ import annotations

import sys

import click

from bot.cli.commands import preflux
from bot.cli.ending import NO_VERDICT, end_as_interrupted, reason_for
from bot.cli.options import show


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
