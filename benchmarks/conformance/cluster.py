"""Asks the real programs: `flux diff kustomization` builds a manifest, normalises it and dry-runs it on a server.

That is the controller's own code, so a field that Flux silently drops is no failure.
"""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from benchmarks.conformance.repository import HOME, MANIFEST, surroundings
from bot.core.source.values import Data
from bot.core.tools.programs import KUSTOMIZE, executable
from scripts.api_server import ApiServer, installed_programs, running_api_server
from scripts.schemas.flux import flux_crds

# These plugins look for objects in the live cluster, which says nothing about the manifest.
SERVER_FLAGS = ("--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass", "--watch-cache=false")

_PATIENCE = 120
_SERVER_TROUBLE = ("connection refused", "context deadline exceeded", "failed to get kustomization object")


class Cluster:
    def __init__(self, server: ApiServer, home: Path) -> None:
        self._server, self._home = server, home

    def required_names(self) -> set[str]:
        """Of the fields that some schema of a built-in kind requires."""
        definitions = self._server.get("/openapi/v2")["definitions"]
        built_in = (schema for name, schema in definitions.items() if name.startswith("io.k8s."))
        return {field for schema in built_in for field in schema.get("required", ())}

    def flux_diff(self, manifest: str) -> str | None:
        """Flux's complaint, or None if the manifest applies."""
        arguments = ["diff", "kustomization", "apps", "--path=apps", "--progress-bar=false"]
        run = self._run(manifest, installed_programs() / "flux", *arguments, f"--kubeconfig={self._home}/kubeconfig")
        if run.returncode == 0 or (run.returncode == 1 and "identified at least one change" in run.stderr):
            return None
        if run.returncode != 2 or any(words in run.stderr for words in _SERVER_TROUBLE):
            raise RuntimeError(f"flux could not ask the API server: {run.stderr}")
        return " ".join(run.stderr.removeprefix("✗").split())

    def kustomize_build(self, manifest: str) -> tuple[str, str | None]:
        """What it prints, and its complaint."""
        run = self._run(manifest, executable(KUSTOMIZE), "build", "apps")
        return run.stdout, "kustomize build failed: " + " ".join(run.stderr.split()) if run.returncode else None

    def _run(self, manifest: str, *command: str | Path) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory(dir=self._home) as root:
            Path(root, "apps").mkdir()
            Path(root, "apps/kustomization.yaml").write_bytes(surroundings()["apps/kustomization.yaml"])
            Path(root, MANIFEST).write_text(manifest)
            environment = {"HOME": str(self._home), "PATH": "", "GOGC": "off"}
            run = subprocess.run(
                command, cwd=root, env=environment, capture_output=True, text=True, timeout=_PATIENCE, check=False
            )
        run.stderr = run.stderr.replace(f"{root}/", "")
        return run


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    """It holds what the repository's other Kustomizations would have applied."""
    with running_api_server(*SERVER_FLAGS) as server, tempfile.TemporaryDirectory() as home:
        files = [*sorted(HOME.glob("platform/*.yaml")), HOME / "clusters/production/apps.yaml"]
        objects = [*flux_crds(), *(data for file in files for data in yaml.safe_load_all(file.read_text()))]
        definitions = [data for data in objects if data["kind"] == "CustomResourceDefinition"]
        for data in definitions:
            _create(server, data)
        for data in definitions:
            _await_kind(server, data["spec"])
        for data in sorted(objects, key=lambda data: data["kind"] != "Namespace"):
            if data not in definitions:
                _create(server, data)
        server.write_kubeconfig(Path(home, "kubeconfig"))
        yield Cluster(server, Path(home))


def _create(server: ApiServer, data: Data) -> None:
    server.request("POST", server.collection(data), json=data).raise_for_status()


def _await_kind(server: ApiServer, spec: Data) -> None:
    path, deadline = f"/apis/{spec['group']}/{spec['versions'][0]['name']}", time.monotonic() + _PATIENCE
    while f'"{spec["names"]["plural"]}"' not in server.request("GET", path).text:
        if time.monotonic() > deadline:
            raise RuntimeError(f"the API server does not serve {spec['names']['kind']}")
        time.sleep(0.1)
