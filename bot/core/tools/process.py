"""Runs a program on a staged copy of its inputs, confined and within limits."""

from __future__ import annotations

import os
import re
import resource
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from subprocess import PIPE

from msgspec import Struct

from bot.core.errors import ExhaustedError, LimitError, PrefluxError
from bot.core.memo import digest_of
from bot.core.source.document import MAX_CHARACTERS
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, ancestors, join
from bot.core.tools import confinement
from bot.core.tools.confinement import lifeline, tie
from bot.core.tools.programs import Program, executable

SECONDS_PER_BUILD = 120
BYTES_PER_BUILD = 4 << 30
MOST_INPUT_BYTES = 256 << 20
MOST_OUTPUT_BYTES = 128 << 20

_BUSY_SHARE = 0.75
"""A program that got less CPU than this share of its time met a busy machine, and may finish in another run."""
_OUT_OF_MEMORY = re.compile(r"^(fatal error|runtime): .*(out of memory|cannot allocate memory)", re.MULTILINE)
# Short of memory, Go may also fail to start a thread, or crash in its collector. A panic does not match this.
_RUNTIME_FAULT = re.compile(r"^(SIG[A-Z]+: |runtime(/cgo)?: (failed to create new OS|pthread_create))", re.MULTILINE)
_RUNTIME_STATUS = 2
_ENVIRONMENT = {
    "PATH": "",  # so no git can be started
    "HOME": "/nonexistent",  # with none, helm looks for plugins and settings in the staged copy
    "GOGC": "400",  # collecting garbage less often saves a third of the time
    "GOMEMLIMIT": "1GiB",
}
_seen_to_start: set[Path] = set()


class Build(Struct, frozen=True, dict=True):
    program: Program
    arguments: tuple[str, ...]
    inputs: Tree

    @cached_property
    def key(self) -> str:
        contents = sorted((name, file.blob.digest) for name, file in self.inputs.files.items())
        return digest_of(self.program, self.arguments, contents)


class Outcome(Struct, frozen=True):
    output: str
    error: str | None
    """The program's complaint about its inputs, with paths from the root of the inputs."""


def carry_out(build: Build) -> Outcome:
    try:
        with tempfile.TemporaryDirectory(prefix="preflux-") as scratch:
            root = Path(scratch).resolve()
            _stage(build.inputs, root)
            return _execute(build, root)
    except OSError as error:
        raise PrefluxError(f"cannot run {build.program.name}: {error.strerror}") from error


def _stage(inputs: Tree, root: Path) -> None:
    room = MOST_INPUT_BYTES
    for name, file in inputs.files.items():
        if join(".", name) != name:
            raise PrefluxError(f"refusing to stage {name!r}, which is not a path inside the tree")
        if name.endswith(YAML_SUFFIXES) and len(file.blob.data) > MAX_CHARACTERS:
            raise LimitError(f"{file.path} is past a limit: it is larger than {MAX_CHARACTERS >> 20} MB")
        if (room := room - len(file.blob.data)) < 0:
            raise LimitError(f"with {file.path}, one build reads more than the limit of {MOST_INPUT_BYTES >> 20} MB")
    for directory in sorted({above for name in inputs.files for above in ancestors(name)} - {ROOT}):
        Path(root, directory).mkdir(exist_ok=True)  # some file systems take `Apps` for `apps`
    for name, file in inputs.files.items():
        with open(f"{root}/{name}", "wb") as staged:  # noqa: PTH123 (pathlib would double the time)
            staged.write(file.blob.data)


def _execute(build: Build, root: Path) -> Outcome:
    name, path = build.program.name, executable(build.program)
    try:
        status, output, errors = _run(name, [str(path), *build.arguments], root)
    except PermissionError:
        _require_that_it_starts(build.program, path)
        raise
    if status == 0:
        _seen_to_start.add(path)
        return Outcome(output.decode(errors="replace"), None)
    complaint = os.fsdecode(errors).replace(f"{root}/", "").replace(str(root), ".")
    # Being killed or running out of memory says nothing about whether Flux would manage.
    limit = f"the limit of {BYTES_PER_BUILD / 2**30:g} GB of memory"
    if status == _RUNTIME_STATUS and _OUT_OF_MEMORY.search(complaint):
        raise ExhaustedError(f"one {name} build needed more than {limit}")
    if status == _RUNTIME_STATUS and _RUNTIME_FAULT.search(complaint):
        raise PrefluxError(f"{name} crashed, most likely at {limit}")
    if status < 0 or not complaint.strip():
        raise PrefluxError(f"{name} was stopped before it finished (status {status})")
    _require_that_it_starts(build.program, path)
    return Outcome("", complaint)


def _require_that_it_starts(program: Program, path: Path) -> None:
    """A version manager's shim cannot work confined, and its complaint must not pass for a fault of the inputs."""
    if path in _seen_to_start:
        return
    with tempfile.TemporaryDirectory(prefix="preflux-") as empty, suppress(PermissionError):
        if _run(program.name, [str(path), "version"], Path(empty))[0] == 0:
            _seen_to_start.add(path)
            return
    raise PrefluxError(f"{path} cannot run confined; if it is a wrapper, name the real program in {program.setting}")


def _run(name: str, command: Sequence[str], root: Path) -> tuple[int, bytes, bytes]:
    with (
        lifeline() as line,
        Path(os.devnull).open("rb") as nothing,
        confinement.start(
            command, root, env=_ENVIRONMENT, stdin=nothing, stdout=PIPE, stderr=PIPE, pass_fds=[line]
        ) as process,
    ):
        try:
            if sys.platform == "linux":
                with suppress(ProcessLookupError, ValueError, PermissionError):  # it has ended, or has a lower limit
                    tie(line, process.pid)
                    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (BYTES_PER_BUILD, BYTES_PER_BUILD))
            output, errors = _read_to_the_end(name, process)
            return process.wait(), output, errors
        finally:
            process.kill()


def _read_to_the_end(name: str, process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
    """Unlike `communicate`, it limits the size of the output."""
    assert process.stdout
    assert process.stderr
    output, errors, deadline = bytearray(), bytearray(), time.monotonic() + SECONDS_PER_BUILD
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, output)
        pipes.register(process.stderr, selectors.EVENT_READ, errors)
        while pipes.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise _timed_out(name, process)
            for pipe, _ in pipes.select(left):
                pipe.data.extend(chunk := os.read(pipe.fd, 1 << 16))
                if not chunk:
                    pipes.unregister(pipe.fd)
            if len(output) + len(errors) > MOST_OUTPUT_BYTES:
                raise LimitError(f"one {name} build printed more than the limit of {MOST_OUTPUT_BYTES >> 20} MB")
    return bytes(output), bytes(errors)


def _timed_out(name: str, process: subprocess.Popen[bytes]) -> PrefluxError:
    os.kill(process.pid, signal.SIGKILL)
    usage = os.wait4(process.pid, 0)[2]
    process.returncode = -signal.SIGKILL
    error = ExhaustedError if usage.ru_utime + usage.ru_stime > _BUSY_SHARE * SECONDS_PER_BUILD else PrefluxError
    return error(f"one {name} build took longer than the limit of {SECONDS_PER_BUILD} seconds")
