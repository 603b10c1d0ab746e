"""The generated data that ships with preflux. Each file is read when it is first needed."""

from __future__ import annotations

import json
from functools import cache, lru_cache
from pathlib import Path

from bot.core.kube.schemas.shape import Shape
from bot.core.source.values import Data

DIRECTORY = Path(__file__).parent / "data"
OBJECT_META = "meta.v1.ObjectMeta"


def scopes() -> Data:
    """`Namespaced` or `Cluster`, by group and then kind."""
    return _read("scopes")


def lifetimes() -> Data:
    """By API version and then kind: the first minor release that serves it, and the first that no longer does."""
    return _read("lifetimes")


@cache
def builtin_shape(name: str) -> Shape:
    return Shape({"$ref": name}, _read("kubernetes")["definitions"])


@lru_cache(maxsize=4096)
def kind_shape(api_version: str, kind: str) -> Shape | None:
    if kind in _read("flux").get(api_version, ()):
        return Shape(_read("flux")[api_version][kind])
    name = _read("kubernetes")["kinds"].get(api_version, {}).get(kind)
    return builtin_shape(name) if name else None


@cache
def _read(name: str) -> Data:
    data: Data = json.loads((DIRECTORY / f"{name}.json").read_bytes())
    return data
