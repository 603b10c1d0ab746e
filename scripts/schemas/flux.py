"""The Flux kinds, from the CustomResourceDefinitions that the flux CLI installs."""

from __future__ import annotations

import subprocess
from collections.abc import Callable
from typing import Any

from bot.core.source.document import read_documents
from bot.core.source.nodes import to_data
from bot.core.source.values import Data, text_at
from scripts.api_server import installed_programs
from scripts.schemas.flux_2_10 import add_flux_2_10
from scripts.schemas.flux_history import add_history
from scripts.schemas.flux_models import newer_flux_schemas
from scripts.schemas.trim import trimmed

_EXTRAS = "image-reflector-controller,image-automation-controller,source-watcher"
_LOOSER: dict[str, Callable[[Any, Any], Any]] = {
    "enum": lambda ours, theirs: list(dict.fromkeys(ours + theirs)),
    "pattern": lambda ours, theirs: f"{ours}|{theirs}",
    **dict.fromkeys(("minimum", "minLength", "minItems"), min),
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), max),
}


def flux_crds() -> list[Data]:
    command = [str(installed_programs() / "flux"), "install", "--export", f"--components-extra={_EXTRAS}"]
    stream = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    objects = [to_data(document.root) for document in read_documents(stream)]
    return [data for data in objects if text_at(data, "kind") == "CustomResourceDefinition"]


def flux_schemas(crds: list[Data]) -> Data:
    """By API version and then kind. What either release of Flux takes, fits."""
    schemas: Data = {}
    for spec in (crd["spec"] for crd in crds):
        for version in spec["versions"]:
            root = trimmed(version["schema"]["openAPIV3Schema"])
            root["properties"].pop("status", None)  # Flux never applies it
            schemas.setdefault(f"{spec['group']}/{version['name']}", {})[spec["names"]["kind"]] = root
    for api_version, kind, newer in newer_flux_schemas():
        _widen(schemas[api_version][kind]["properties"]["spec"], newer)
    add_history(schemas)
    add_flux_2_10(schemas)
    return schemas


def _widen(known: Data, newer: Data) -> None:
    for name, field in newer.get("properties", {}).items():
        if "properties" in known:
            _widen(known["properties"].setdefault(name, field), field)
    for inner in ("items", "additionalProperties"):
        if inner in known and inner in newer:
            _widen(known[inner], newer[inner])
    for keyword in [keyword for keyword in known if known[keyword] != newer.get(keyword)]:
        if keyword == "required":
            known[keyword] = [name for name in known[keyword] if name in newer.get(keyword, ())]
        elif keyword in _LOOSER and keyword in newer:
            known[keyword] = _LOOSER[keyword](known[keyword], newer[keyword])
        elif keyword in _LOOSER:
            del known[keyword]
