"""Timed runs of flux-local, of `flux build`, and of kustomize with nothing to build."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from benchmarks.speed.cli import committed_copy, write
from benchmarks.speed.measure import Sample, WrongResultError, measured, output_of
from benchmarks.speed.programs import installed_peers
from benchmarks.speed.subject import Subject
from bot.core.source.values import text_at
from bot.core.tools.programs import KUSTOMIZE, executable

_LEAST_SHARE = 0.9
"""Of the objects' names. `flux build --dry-run` reads no `substituteFrom`, so a few may differ."""


class Peers:
    def __init__(self, files: Mapping[str, bytes], subject: Subject, directory: Path) -> None:
        self._subject, self._directory, self._programs = subject, directory, installed_peers()
        self._root = committed_copy(files, directory / "peers")  # `flux build` writes into it
        links = directory / "bin"
        links.mkdir()
        (links / "kustomize").symlink_to(executable(KUSTOMIZE))
        self._environment = {
            "PATH": os.pathsep.join([str(links), str(self._programs), os.environ["PATH"]]),
            "HOME": str(directory),
            "GIT_ALLOW_PROTOCOL": "none",
        }

    def flux_local(self) -> Sample:
        """It takes one cluster at a time."""
        command = [str(self._programs / "flux-local"), "build", "ks", "-A", "--path"]
        return self._in_turn([[*command, entry] for entry in self._subject.entries])

    def flux_loop(self) -> Sample:
        """It is handed each Kustomization as rendered, which a real loop would have to find first."""
        commands: list[list[str | Path]] = []
        for number, build in enumerate(self._subject.builds):
            (manifest := self._directory / f"kustomization-{number}.yaml").write_bytes(build.manifest)
            options = [
                f"--namespace={build.namespace}",
                f"--path={build.directory}",
                f"--kustomization-file={manifest}",
            ]
            commands.append([self._programs / "flux", "build", "kustomization", build.name, "--dry-run", *options])
        return self._in_turn(commands)

    def _in_turn(self, commands: Sequence[Sequence[str | Path]]) -> Sample:
        outputs, sample = measured(lambda: [output_of(each, self._root, self._environment) for each in commands])
        documents = [document for output in outputs for document in yaml.load_all(output, yaml.CBaseLoader)]
        names = self._subject.names
        seen = names & {(text_at(each, "kind"), text_at(each, "metadata", "name")) for each in documents}
        if not documents or len(seen) < _LEAST_SHARE * len(names):
            raise WrongResultError(f"it printed {len(seen)} of the {len(names)} objects that preflux renders")
        return sample


def floor(builds: int, directory: Path) -> Sample:
    """What it costs just to start kustomize once for each build, on all cores."""
    write({"empty/kustomization.yaml": b"resources: []\n"}, directory)
    command = [str(executable(KUSTOMIZE)), "build", "empty"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return measured(lambda: list(pool.map(lambda _: output_of(command, directory, {}), range(builds))))[1]
