"""Shows a terminal that a long run is alive, and leaves nothing behind."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.cli.options import is_terminal

QUIET_SECONDS = 1.0
_SECONDS_PER_FRAME = 0.2


@contextmanager
def progress(label: str, unit: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields what to call after each unit. A thread draws, so the clock also runs during one slow download."""
    done, ended = 0, threading.Event()

    def advance() -> None:
        nonlocal done
        done += 1

    def draw() -> None:
        if ended.wait(QUIET_SECONDS):
            return
        from tqdm import tqdm

        tqdm.set_lock(threading.RLock())  # its own is a semaphore, for which it may start a process
        shape = "{desc} {bar} {n}/{total} {unit} [{remaining} left]" if total else "{desc}: {n} {unit} [{elapsed}]"
        with tqdm(desc=label, unit=unit, total=total, initial=done, bar_format=shape, leave=False, miniters=0) as bar:
            while not ended.wait(_SECONDS_PER_FRAME):
                bar.update(done - bar.n)

    if not is_terminal(err=True):
        yield advance
        return
    (painter := threading.Thread(target=draw, daemon=True)).start()
    try:
        yield advance
    finally:
        ended.set()
        painter.join()
