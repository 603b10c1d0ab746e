"""The ways in which a command ends."""

from __future__ import annotations

import os
import signal
from typing import Any, NoReturn

import click

from bot.core.errors import PrefluxError
from bot.report.visible import visible

FOUND_ERRORS, NO_VERDICT = 1, 2


def reason_for(error: Exception) -> str:
    """Why there is no verdict. A crash's own message is left out, since it could hold a Secret's value."""
    if isinstance(error, PrefluxError):
        return visible(str(error))
    import traceback

    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
    return f"crashed with {type(error).__name__}{cause}, which is a bug; there is no verdict\n{frames}"


def end_as_interrupted() -> NoReturn:
    """A shell stops its script or loop only if the command dies of the signal."""
    _die_of(signal.SIGINT)


class PipeAwareGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit 1, which here means "the repository has an error"
            _die_of(signal.SIGPIPE)


def _die_of(number: signal.Signals) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is spared such signals
