"""The one place where a program runs: on a staged copy of its inputs, and once for each set of them."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.core.render.programs import Program, executable
from bot.core.source.tree import Tree, join

SECONDS_PER_BUILD = 120

# With no PATH the program can start no git. Collecting garbage less often saves a third of its time.
_ENVIRONMENT = {"PATH": "", "GOGC": "400"}


@dataclass(frozen=True)
class Build:
    program: Program
    arguments: tuple[str, ...]
    inputs: Tree

    @cached_property
    def key(self) -> str:
        contents = sorted((name, file.blob.digest) for name, file in self.inputs.files.items())
        return hashlib.sha256(ascii((self.program, self.arguments, contents)).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    output: str
    error: str | None
    """The program's complaint about its inputs, with paths from the root of the inputs."""


class Runner:
    def __init__(self) -> None:
        self._outcomes: dict[str, Outcome] = {}

    def run(self, build: Build) -> Outcome:
        if build.key not in self._outcomes:
            try:
                with tempfile.TemporaryDirectory(prefix="preflux-") as scratch:
                    root = Path(scratch).resolve()
                    _stage(build.inputs, root)
                    self._outcomes[build.key] = _execute(build, root)
            except OSError as error:
                raise PrefluxError(f"cannot run {build.program.name}: {error.strerror}") from error
        return self._outcomes[build.key]


def _stage(inputs: Tree, root: Path) -> None:
    for name, file in inputs.files.items():
        if join(".", name) != name:
            raise PrefluxError(f"refusing to stage {name!r}, which is not a path inside the tree")
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(file.blob.data)


def _execute(build: Build, root: Path) -> Outcome:
    name = build.program.name
    try:
        run = subprocess.run(
            [executable(build.program), *build.arguments],
            cwd=root,
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=SECONDS_PER_BUILD,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise PrefluxError(f"{name} did not finish one build within {SECONDS_PER_BUILD} seconds") from None
    if run.returncode == 0:
        return Outcome(run.stdout.decode(errors="replace"), None)
    complaint = os.fsdecode(run.stderr).replace(f"{root}/", "").replace(str(root), ".")
    # Being killed or running out of memory says nothing about the inputs.
    if run.returncode < 0 or not complaint.strip() or "fatal error: runtime:" in complaint:
        raise PrefluxError(f"{name} was stopped before it finished (status {run.returncode})")
    return Outcome("", complaint)
