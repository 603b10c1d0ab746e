"""Ties a process to this one, so that it does not go on after `kill -9`."""

from __future__ import annotations

import fcntl
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lifeline() -> Iterator[int]:
    """A pipe's read end, for a child to inherit. The write end closes with this block, or even on `kill -9`."""
    theirs, ours = os.pipe()
    try:
        yield theirs
    finally:
        os.close(theirs)
        os.close(ours)


def tie(line: int, process: int) -> None:
    """Have Linux kill the process, or for a negative number that group, when the pipe closes."""
    # Unlike PR_SET_PDEATHSIG, this can be set from outside, and outlasts the thread that started the child.
    if sys.platform == "linux":
        fcntl.fcntl(line, fcntl.F_SETOWN, process)
        fcntl.fcntl(line, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(line, fcntl.F_SETFL, os.O_ASYNC)
