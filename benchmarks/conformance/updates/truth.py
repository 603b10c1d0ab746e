"""Applies each object to a real API server, and asks it about each change, with server-side apply as Flux does."""

from __future__ import annotations

import base64
import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import platformdirs
import requests
import yaml

from benchmarks.conformance.repository import HOME
from benchmarks.conformance.samples import samples
from benchmarks.conformance.updates.mutations import mutations
from bot.core.source.values import Data, value_at
from scripts.api_server import KUBERNETES_VERSION, ApiServer, running_api_server

DEFINITIONS = Path(__file__).with_name("definitions.yaml")

# These look for other objects in the cluster, or wait for a controller.
_PLUGINS = "ServiceAccount,Priority,RuntimeClass,PersistentVolumeClaimResize,StorageObjectInUseProtection,ResourceQuota"
_PATIENCE = 120


@dataclass(frozen=True)
class Update:
    """Each side is valid as a new object."""

    edit: str
    old: Data
    new: Data
    refusal: str | None


def updates() -> list[Update]:
    """They are kept on disk, so a server starts only when the questions change."""
    sources = [Path(__file__).with_name(name).read_text() for name in ("truth.py", "mutations.py", DEFINITIONS.name)]
    key = hashlib.sha256(ascii((KUBERNETES_VERSION, sources, _objects())).encode()).hexdigest()
    path = platformdirs.user_cache_path("preflux-conformance", ensure_exists=True) / f"updates-{key[:16]}.json"
    if not path.exists():
        with running_api_server(f"--disable-admission-plugins={_PLUGINS}", "--watch-cache=false") as server:
            path.write_text(json.dumps([asdict(each) for each in _ask(server)]))
    return [Update(**each) for each in json.loads(path.read_text())]


def _objects() -> list[Data]:
    """Without Flux's kinds, which have no transition rule, and with no Job that deletes itself."""
    texts = [*(each.text for each in samples()), *Path(__file__).with_name("objects.yaml").read_text().split("---\n")]
    objects = [data for data in map(yaml.safe_load, texts) if "fluxcd" not in data["apiVersion"]]
    for data in objects:
        data.get("spec", {}).pop("ttlSecondsAfterFinished", None)
    return objects


def _ask(server: ApiServer) -> Iterator[Update]:
    for file in (HOME / "platform/namespaces.yaml", HOME / "platform/databases.yaml", DEFINITIONS):
        for data in yaml.safe_load_all(file.read_text()):
            _Kind(server, data).apply(data).raise_for_status()
    number = 0
    for data in _objects():
        kind = _Kind(server, data)
        live = kind.create(first := _numbered(data, number := number + 1))
        kind.delete(first)
        for edit, changed in mutations(data, live, *kind.schemas()):
            # A dry run would not show that a port or an address cannot be had.
            if not kind.apply(trial := _numbered(changed, number := number + 1)).ok:
                continue
            kind.delete(trial)
            for name, *sides in ((edit, data, changed), (f"undo: {edit}", changed, data)):
                number += 1
                old, new = (_numbered(each, number) for each in sides)
                yield Update(str(name), old, new, kind.refusal(old, new))


def _numbered(data: Data, number: int) -> Data:
    """With a name of its own, so that all can stand in one repository."""
    name = data["metadata"]["name"]
    if data["kind"] != "CustomResourceDefinition":
        return data | {"metadata": data["metadata"] | {"name": f"{name}-{number}"}}
    numbered: Data = json.loads(json.dumps(data).replace(".example.com", f"{number}.example.com"))
    return numbered


class _Kind:
    def __init__(self, server: ApiServer, data: Data) -> None:
        self._server, self._data, deadline = server, data, time.monotonic() + _PATIENCE
        self._version = "api/v1" if data["apiVersion"] == "v1" else f"apis/{data['apiVersion']}"
        while f'"{data["kind"]}"' not in server.request("GET", f"/openapi/v3/{self._version}").text:
            if time.monotonic() > deadline:
                raise RuntimeError(f"the API server does not serve {data['kind']}")
            time.sleep(0.2)
        self._collection = server.collection(data)

    def schemas(self) -> tuple[Data, Data]:
        """Its own, and all that it refers to."""
        schemas = self._server.get(f"/openapi/v3/{self._version}")["components"]["schemas"]
        return next(each for name, each in schemas.items() if name.endswith(f".{self._data['kind']}")), schemas

    def apply(self, data: Data, *, dry: bool = False) -> requests.Response:
        if data["kind"] == "Secret":  # as Flux does
            plain = {key: base64.b64encode(text.encode()).decode() for key, text in data.get("stringData", {}).items()}
            data = {key: data[key] for key in data if key != "stringData"} | {"data": data.get("data", {}) | plain}
        options = {"fieldManager": "kustomize-controller", "force": "true"} | ({"dryRun": "All"} if dry else {})
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self._server.request("PATCH", self._path(data), params=options, headers=headers, data=json.dumps(data))

    def create(self, data: Data) -> Data:
        """And brings it to the state that it has in a working cluster."""
        if not (reply := self.apply(data)).ok:
            raise RuntimeError(f"the API server refuses a {data['kind']}: {reply.text}")
        if data["kind"] == "PersistentVolumeClaim":
            status = {"phase": "Bound", "capacity": {"storage": data["spec"]["resources"]["requests"]["storage"]}}
            headers = {"Content-Type": "application/merge-patch+json"}
            path = f"{self._path(data)}/status"
            self._server.request("PATCH", path, headers=headers, json={"status": status}).raise_for_status()
        deadline = time.monotonic() + _PATIENCE
        while data["kind"] == "CustomResourceDefinition" and not self._is_established(data):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{data['metadata']['name']} is not established")
            time.sleep(0.05)
        live: Data = reply.json()
        return live

    def refusal(self, old: Data, new: Data) -> str | None:
        self.create(old)
        reply = self.apply(new, dry=True)
        self.delete(old)
        if reply.status_code not in (200, 422):
            raise RuntimeError(f"the API server gave no verdict on a {new['kind']}: {reply.text}")
        return None if reply.ok else str(reply.json()["message"])

    def delete(self, data: Data) -> None:
        self._server.request("DELETE", self._path(data), json={"propagationPolicy": "Background"}).raise_for_status()

    def _is_established(self, data: Data) -> bool:
        conditions = value_at(self._server.get(self._path(data)), "status", "conditions") or ()
        return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

    def _path(self, data: Data) -> str:
        return f"{self._collection}/{data['metadata']['name']}"
