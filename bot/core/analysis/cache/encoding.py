"""The contents of the cache's entries that hold objects."""

from __future__ import annotations

import json
from typing import Any

from bot.core.source.values import Data, Unknown

_UNKNOWN = "\0unknown"


def encode(data: object) -> bytes:
    """As JSON, with a place for unknown values."""
    return json.dumps(data, default=lambda each: {_UNKNOWN: [each.reason, each.written]}).encode()


def decode(kept: bytes) -> Any:
    return json.loads(kept, object_hook=_as_unknown if b"u0000unknown" in kept else None)


def _as_unknown(mapping: Data) -> Data | Unknown:
    return Unknown(*mapping[_UNKNOWN]) if _UNKNOWN in mapping else mapping
