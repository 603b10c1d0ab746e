"""Runs a program on a staged copy of its inputs."""

from __future__ import annotations

import os
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from bot.core.errors import PrefluxError
from bot.core.render.build import Build, Outcome
from bot.core.render.programs import executable
from bot.core.source.tree import Tree, join

SECONDS_PER_BUILD = 120
BYTES_PER_BUILD = 4 << 30

_OUT_OF_MEMORY = re.compile(r"^(fatal error|runtime): .*(out of memory|cannot allocate memory)", re.MULTILINE)
# With no PATH the program can start no git. Collecting garbage less often saves a third of its time.
_ENVIRONMENT = {"PATH": "", "GOGC": "400", "GOMEMLIMIT": "1GiB"}


def carry_out(build: Build) -> Outcome:
    try:
        with tempfile.TemporaryDirectory(prefix="preflux-") as scratch:
            root = Path(scratch).resolve()
            _stage(build.inputs, root)
            return _execute(build, root)
    except OSError as error:
        raise PrefluxError(f"cannot run {build.program.name}: {error.strerror}") from error


def _stage(inputs: Tree, root: Path) -> None:
    for name, file in inputs.files.items():
        if join(".", name) != name:
            raise PrefluxError(f"refusing to stage {name!r}, which is not a path inside the tree")
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(file.blob.data)


def _execute(build: Build, root: Path) -> Outcome:
    name, command = build.program.name, [str(executable(build.program)), *build.arguments]
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=root, env=_ENVIRONMENT, **pipes) as process:
        try:
            if sys.platform == "linux":
                with suppress(ProcessLookupError, ValueError, PermissionError):  # it has ended, or has a lower limit
                    resource.prlimit(process.pid, resource.RLIMIT_DATA, (BYTES_PER_BUILD, BYTES_PER_BUILD))
            output, errors = process.communicate(timeout=SECONDS_PER_BUILD)
        except subprocess.TimeoutExpired:
            raise PrefluxError(f"{name} did not finish one build within {SECONDS_PER_BUILD} seconds") from None
        finally:
            process.kill()
    if process.returncode == 0:
        return Outcome(output.decode(errors="replace"), None)
    complaint = os.fsdecode(errors).replace(f"{root}/", "").replace(str(root), ".")
    # Being killed or running out of memory says nothing about whether Flux would manage.
    if _OUT_OF_MEMORY.search(complaint):
        raise PrefluxError(f"{name} needed more than {BYTES_PER_BUILD >> 30} GB of memory for one build")
    if process.returncode < 0 or not complaint.strip():
        raise PrefluxError(f"{name} was stopped before it finished (status {process.returncode})")
    return Outcome("", complaint)
