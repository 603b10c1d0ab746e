"""The Flux kinds, from the CustomResourceDefinitions that the flux CLI installs."""

from __future__ import annotations

import subprocess

from bot.core.source.document import read_documents
from bot.core.source.nodes import to_data
from bot.core.source.values import Data, text_at
from scripts.api_server import installed_programs
from scripts.schemas.trim import trimmed

_EXTRAS = "image-reflector-controller,image-automation-controller,source-watcher"


def flux_crds() -> list[Data]:
    command = [str(installed_programs() / "flux"), "install", "--export", f"--components-extra={_EXTRAS}"]
    stream = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    objects = [to_data(document.root) for document in read_documents(stream)]
    return [data for data in objects if text_at(data, "kind") == "CustomResourceDefinition"]


def flux_schemas(crds: list[Data]) -> Data:
    """By API version and then kind."""
    schemas: Data = {}
    for spec in (crd["spec"] for crd in crds):
        for version in spec["versions"]:
            root = trimmed(version["schema"]["openAPIV3Schema"])
            root["properties"].pop("status", None)  # Flux never applies it
            schemas.setdefault(f"{spec['group']}/{version['name']}", {})[spec["names"]["kind"]] = root
    return schemas
