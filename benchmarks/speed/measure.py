"""Times a run, and watches the memory of every process that this one has started."""

from __future__ import annotations

import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import click
import psutil

from bot.core.errors import PrefluxError

T = TypeVar("T")

ENOUGH_SECONDS = 30
"""A run is repeated only until its repeats have taken this long."""
_WATCHING_SHARE = 0.03
"""Of one core."""


class WrongResultError(Exception):
    """A run failed or gave another answer than it should, so it has no time."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    requests: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    samples: tuple[Sample, ...] = ()
    failure: str = ""

    @property
    def seconds(self) -> float | None:
        return statistics.median(each.seconds for each in self.samples) if self.samples else None

    @property
    def peak_bytes(self) -> int | None:
        return max((each.peak_bytes for each in self.samples), default=None)

    @property
    def requests(self) -> int | None:
        return max((each.requests for each in self.samples if each.requests is not None), default=None)


def repeated(name: str, once: Callable[[], Sample], repeats: int) -> Row:
    click.echo(f"  {name}:", err=True, nl=False)
    samples: list[Sample] = []
    try:
        while len(samples) < repeats and sum(each.seconds for each in samples) < ENOUGH_SECONDS:
            samples.append(once())
            click.echo(f" {samples[-1].seconds:.2f}", err=True, nl=False)
    except (WrongResultError, PrefluxError) as error:
        click.echo(" failed", err=True)
        return Row(name, failure=str(error))
    click.echo(" s", err=True)
    return Row(name, tuple(samples))


def measured(work: Callable[[], T]) -> tuple[T, Sample]:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        rest = 0.01
        while not ended.wait(rest):
            before = time.thread_time()
            peak = max(peak, sum(map(_own_bytes, psutil.Process().children(recursive=True))))
            rest = (time.thread_time() - before) / _WATCHING_SHARE

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
    finally:
        ended.set()
        watcher.join()
    return result, Sample(seconds, peak)


def output_of(
    command: Sequence[str | Path], directory: Path, environment: Mapping[str, str], statuses: Sequence[int] = (0,)
) -> bytes:
    run = subprocess.run(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if run.returncode not in statuses:
        last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise WrongResultError(f"{Path(command[0]).name} ended with status {run.returncode}: {last_words}")
    return run.stdout


def _own_bytes(process: psutil.Process) -> int:
    """A page that several processes share counts once in their sum, where the system tells (PSS)."""
    with suppress(psutil.Error):
        parent = psutil.Process(process.ppid())
        before, size, after = (_address_space(each) for each in (parent, process, parent))
        # Between vfork and exec, a child shows all of its parent's memory as its own.
        if size not in (before, after):
            return int(process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss)
    return 0


def _address_space(process: psutil.Process) -> tuple[int, int]:
    """A forked worker starts with its parent's size, but has fewer pages of files mapped."""
    memory = process.memory_info()
    return memory.vms, getattr(memory, "shared", 0)
