"""Timed runs of `preflux check` on a copy, each checked for its verdict."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.speed.measure import Sample, WrongResultError, measured, output_of


def write(files: Mapping[str, bytes], root: Path) -> None:
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def committed_copy(files: Mapping[str, bytes], root: Path) -> Path:
    write(files, root)
    # With no HOME, the user's own configuration cannot sign commits or run hooks.
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for arguments in ("init --initial-branch=main", "add --all --force", "commit --message=start", "repack -ad"):
        output_of([*git, *arguments.split()], root, environment)
    return root


class Cli:
    def __init__(
        self, files: Mapping[str, bytes], directory: Path, clusters: int, kustomizations: int, *, may_fail: bool
    ) -> None:
        """`kustomizations` counts those of all clusters. Only a repository that `may_fail` may have errors."""
        self._files, self._size, self._statuses = files, (clusters, kustomizations), (0, 1) if may_fail else (0,)
        self._root, self._cache = committed_copy(files, directory / "checkout"), directory / "cache"
        self._first: Any = None

    def cold(self) -> Sample:
        shutil.rmtree(self._cache, ignore_errors=True)
        report, sample = self._check()
        if (size := (report["stats"]["clusters"], report["stats"]["kustomizations"])) != self._size:
            raise WrongResultError(f"preflux built {size} clusters and Kustomizations, not {self._size}")
        self._first = self._first or report
        self._compare(report, report["findings"])
        return sample

    def warm(self, change: Mapping[str, bytes], *, with_base: bool) -> Sample:
        """The cache has seen the files without `change`, and never with it."""
        if not self._first:
            raise WrongResultError("no cold run has warmed the cache")
        write(change, self._root)
        try:
            report, sample = self._check(*(["--base", "main"] if with_base else []))
        finally:
            write({name: self._files[name] for name in change}, self._root)
        if with_base and report["findings"]:
            raise WrongResultError(f"preflux blames a harmless change: {report['findings'][0]['message']}")
        if with_base and not report["coverage"]["changed"]:
            raise WrongResultError(f"preflux did not see the change to {', '.join(change)}")
        self._compare(report, report["existing" if with_base else "findings"])
        return sample

    def _check(self, *options: str) -> tuple[Any, Sample]:
        command = [str(Path(sys.executable).with_name("preflux")), "check", "--offline", "--format=json", *options]
        environment = os.environ | {"PREFLUX_CACHE_DIR": str(self._cache)}
        output, sample = measured(lambda: output_of(command, self._root, environment, self._statuses))
        try:
            return json.loads(output), sample
        except ValueError:  # Python ends with 1, too, when it cannot start preflux
            raise WrongResultError("preflux printed no report") from None

    def _compare(self, report: Any, findings: Any) -> None:
        if report["stats"] != self._first["stats"] or _faults(findings) != _faults(self._first["findings"]):
            raise WrongResultError("preflux gave another verdict than in its first run")


def _faults(findings: Any) -> list[tuple[str, ...]]:
    """Without lines, which an edit moves."""
    return sorted((each["rule"], each["severity"], each["path"]) for each in findings)
