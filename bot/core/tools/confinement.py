"""Has the kernel deny a program other files, programs and the network, and end it with us, as far as it can.

Where the machine lacks Landlock or seccomp, the rest still holds. Landlock does not hide whether a file exists.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# io_uring can open a socket too; the last three reach into other processes.
_DENIED_CALLS = ("socket", "socketpair", "io_uring_setup", "ptrace", "process_vm_readv", "process_vm_writev")
_PT_INTERP = 3
_LEAST_LIFELINE = 100
"""Python closes a child's other descriptors in ranges. If one to keep is 3, or next to another, it closes each number
up to the limit instead, which may be a million."""

_finding_out = threading.Lock()


def in_force() -> str:
    """One sentence for the start-up log."""
    lacks = {"other files and programs (Landlock)": lack_of_landlock(), "the network (seccomp)": lack_of_seccomp()}
    limits = "time, memory and output" if sys.platform == "linux" else "time and output"
    parts = [f"kustomize and helm run on a staged copy, with an empty environment and limits on {limits}"]
    if denied := [what for what, lack in lacks.items() if not lack]:
        parts.append(f"the kernel denies them {' and '.join(denied)}")
    parts += [f"only preflux's own checks keep them from {what}: {lack}" for what, lack in lacks.items() if lack]
    return "; ".join(parts)


def start(command: Sequence[str], root: Path, **options: Any) -> subprocess.Popen[bytes]:
    """Start a program that may read `root` and nothing else. `options` are Popen's, and may open no file."""
    with _finding_out:  # or the first builds would each run the loader and ldconfig
        readable = None if lack_of_landlock() else (root, *_files_needed_by(command[0]))
        without_network = not lack_of_seccomp()

    def confine_and_start() -> subprocess.Popen[bytes]:
        if readable:
            _deny_files_but(*readable)
        if without_network:
            _deny_network()
        return subprocess.Popen(command, cwd=root, **options)

    return _in_a_new_thread(confine_and_start)


@cache
def lack_of_landlock() -> str | None:
    scratch = Path(tempfile.gettempdir())
    return _why_unavailable(lambda: _deny_files_but(scratch, (), ()))


@cache
def lack_of_seccomp() -> str | None:
    return _why_unavailable(_deny_network)


def _why_unavailable(confine: Callable[[], None]) -> str | None:
    """None if `confine` works on this machine."""
    if sys.platform != "linux":
        return "this is not Linux"
    try:
        _in_a_new_thread(confine)
    except OSError as error:
        return f"the kernel answers {errno.errorcode.get(error.errno or 0, 'with an error')}"
    except (ImportError, RuntimeError) as error:  # pyseccomp raises the latter without libseccomp
        return str(error)
    return None


def _in_a_new_thread(call: Callable[[], T]) -> T:
    """Landlock and seccomp bind a thread and its children for good. `preexec_fn` could deadlock, and is slow."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(call).result()


def _deny_files_but(root: Path, programs: Sequence[str], libraries: Sequence[str]) -> None:
    from landlock import FSAccess, Ruleset  # type: ignore[import-untyped]

    rules = Ruleset()
    try:
        rules.allow(root, rules=FSAccess.READ_FILE | FSAccess.READ_DIR)
        rules.allow(*programs, rules=FSAccess.READ_FILE | FSAccess.EXECUTE)
        rules.allow(*libraries, rules=FSAccess.READ_FILE)
        rules.apply()
    finally:
        os.close(rules._fd)  # the library never does


def _deny_network() -> None:
    import pyseccomp  # type: ignore[import-untyped]

    calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in _DENIED_CALLS:
        calls.add_rule(pyseccomp.ERRNO(errno.EPERM), name)
    calls.load()


@cache
def _files_needed_by(program: str) -> tuple[list[str], list[str]]:
    """What the kernel must execute to start the program, and what its loader must read."""
    if not (loader := _loader_of(program)):
        return [program], []
    listing = subprocess.run([loader, "--list", program], env={}, capture_output=True, check=False).stdout
    libraries = ["/etc/ld.so.cache", *re.findall(r"=> (/.*) \(", os.fsdecode(listing))]
    return [program, loader], [name for name in libraries if Path(name).exists()]


def _loader_of(program: str) -> str | None:
    """The interpreter that a 64-bit ELF file names. conda-forge's Go programs have one, though they need no library."""
    with Path(program).open("rb") as file:
        if not (header := file.read(64)).startswith(b"\x7fELF\x02"):
            return None
        table, entry_size, entries = struct.unpack_from("=32xQ14xHH", header)
        for index in range(entries):
            kind, offset, size = struct.unpack("=I4xQ16xQ", os.pread(file.fileno(), 40, table + index * entry_size))
            if kind == _PT_INTERP:
                return os.fsdecode(os.pread(file.fileno(), size - 1, offset))
    return None


@contextmanager
def lifeline() -> Iterator[int]:
    """A pipe's read end, for a child to inherit. The write end closes with this block, or even on `kill -9`."""
    theirs, ours = os.pipe()
    try:
        with suppress(OSError):  # the limit is lower
            low, theirs = theirs, fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, _LEAST_LIFELINE)
            os.close(low)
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
