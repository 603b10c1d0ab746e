"""Says which preflux this is."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


@cache
def version() -> str:
    """Such as `0.1.0 (build 1a2b3c4d)`. The build is a hash of the code, so equal code has the same on any machine."""
    digest = hashlib.sha256()
    for path in sorted(each for each in _PACKAGE.rglob("*") if each.suffix in (".py", ".json")):
        digest.update(f"{path.relative_to(_PACKAGE).as_posix()}\0".encode() + path.read_bytes())
    return f"{metadata.version('preflux')} (build {digest.hexdigest()[:8]})"
