"""Shows a terminal how far a long run has come, and leaves nothing behind."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.cli.options import is_terminal

QUIET_SECONDS = 1.0
_SECONDS_PER_FRAME = 0.2
_SHAPE = "{desc} {bar} {n_fmt}/{total_fmt} {unit} [{elapsed}]"


@contextmanager
def progress(label: str, unit: str) -> Iterator[Callable[[str, int, int], None]]:
    """Yields what to call with a new label, the units done, and those known so far."""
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

    if not is_terminal(err=True):
        yield reach
        return
    (painter := threading.Thread(target=draw, daemon=True)).start()
    try:
        yield reach
    finally:
        ended.set()
        painter.join()
