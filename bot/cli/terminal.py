"""Writes to standard output and error: text, JSON, and a progress bar."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_STARTS_A_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)", re.MULTILINE)
QUIET_SECONDS = 1.0
_SECONDS_PER_FRAME = 0.2
_SHAPE = "{desc} {bar} {n_fmt}/{total_fmt} {unit} [{elapsed}]"


def show(words: str, *, err: bool = False) -> None:
    """For people. GitHub Actions takes `##[` anywhere, and `::` at a line's start, for a command."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not _is_terminal(err=err):
        words = click.unstyle(words)
    click.echo(_STARTS_A_COMMAND.sub(r"\1\\", words).replace("##[", "##\\["), err=err)


def show_json(document: str) -> None:
    """`##[` can only stand inside a string, where the escape leaves the value as it is."""
    click.echo(document.replace("##[", "##\\u005b"))


def _is_terminal(*, err: bool) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream is not None and stream.isatty()


@contextmanager
def progress(label: str, unit: str) -> Iterator[Callable[[str, int, int], None]]:
    """Shows a terminal how far a long run has come, and leaves nothing behind.

    Yields what to call with a new label, the units done, and those known so far.
    """
    state, ended = (label, 0, 0), threading.Event()

    def reach(label: str, done: int, total: int) -> None:
        nonlocal state
        state = label, done, total

    def draw() -> None:
        """In a thread, so that the clock also runs during one slow download."""
        if ended.wait(QUIET_SECONDS):
            return
        from tqdm import tqdm

        tqdm.set_lock(threading.RLock())  # its own is a semaphore, for which it may start a process
        with tqdm(desc=label, unit=unit, bar_format=_SHAPE, leave=False) as bar:
            while not ended.is_set():
                bar.desc, bar.n, bar.total = state
                bar.refresh()
                ended.wait(_SECONDS_PER_FRAME)

    if not _is_terminal(err=True):
        yield reach
        return
    (painter := threading.Thread(target=draw, daemon=True)).start()
    try:
        yield reach
    finally:
        ended.set()
        painter.join()
