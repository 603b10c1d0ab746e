"""Carries unknown values through text: into a build or a substitution as markers, and out again as `Unknown`."""

from __future__ import annotations

import re
from typing import Any

from bot.core.source.values import Unknown, map_scalars

# Letters and digits only, so that it is a plain string wherever it lands.
MARKER = re.compile(r"preflux0unknown((?:[0-9a-f]{2})*)x")
_VARIABLE = re.compile(r"\$\{(\w+)[^}]*\}")

ENCRYPTED = "encrypted"
OUTSIDE_GIT = "made outside Git"


def marker(variable: str) -> str:
    return f"preflux0unknown{variable.encode().hex()}x"


def to_markers(data: Any) -> Any:
    def convert(value: Any) -> Any:
        if not isinstance(value, Unknown):
            return value
        marked, count = _VARIABLE.subn(lambda found: marker(found[1]), value.written)
        return marked if count else marker("")

    return map_scalars(data, convert)


def from_markers(data: Any) -> Any:
    """Also makes each value that SOPS encrypted `Unknown`."""
    match data:
        case dict():
            return {unmarked(key): from_markers(value) for key, value in data.items()}
        case list():
            return [from_markers(item) for item in data]
        case str() if data.startswith("ENC["):
            return Unknown(ENCRYPTED, data)
        case str() if MARKER.search(data):
            return Unknown(OUTSIDE_GIT, unmarked(data))
    return data


def unmarked(text: str) -> str:
    return MARKER.sub(lambda found: "${" + bytes.fromhex(found[1]).decode(errors="replace") + "}", text)


def unknown_if_variable(value: Any) -> Any:
    """For text that may yet be substituted."""
    return Unknown(OUTSIDE_GIT, value) if isinstance(value, str) and "${" in value else value
