"""The name and the namespace under which helm-controller installs a HelmRelease."""

from __future__ import annotations

import hashlib

from msgspec.structs import replace

from bot.core.flux.objects import Object
from bot.core.source.values import Unknown, value_at

_LONGEST_NAME = 53


def namespace_of(release: Object) -> str | Unknown:
    return _text(release, "spec", "targetNamespace") or _text(release, "metadata", "namespace") or "default"


def name_of(release: Object) -> str | Unknown:
    """Before it is `shortened`."""
    parts = [part for part in (_text(release, "spec", "targetNamespace"), _text(release, "metadata", "name")) if part]
    joined = "-".join(part.written if isinstance(part, Unknown) else part for part in parts)
    unknown = next((part for part in parts if isinstance(part, Unknown)), None)
    return _text(release, "spec", "releaseName") or (replace(unknown, written=joined) if unknown else joined)


def shortened(name: str) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 13]}-{digest[:12]}"


def _text(release: Object, *field: str) -> str | Unknown:
    value = value_at(release.data, *field)
    return value if isinstance(value, str | Unknown) else ""
