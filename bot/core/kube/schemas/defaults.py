"""Fills in a custom resource's defaults, as the API server does before it validates."""

from __future__ import annotations

from typing import Any

from bot.core.kube.schemas.shape import Shape
from bot.core.source.values import Data

_MOST_DEFAULTS = 10_000


class TooManyDefaultsError(Exception):
    """Lists whose defaults hold lists with defaults multiply without end."""


def defaulted(top: Shape, data: Data) -> Any:
    """Less its `status`, which Flux removes."""
    spent = 0

    def fill(shape: Shape | None, value: Any, is_default: bool) -> Any:
        nonlocal spent
        if shape is None or not shape.is_readable:
            return value
        if value is None and "default" in shape.keywords and not shape.keywords.get("nullable"):
            value, is_default = shape.keywords["default"], True
        if (spent := spent + is_default) > _MOST_DEFAULTS:
            raise TooManyDefaultsError
        if isinstance(value, list):
            return [fill(shape.items, item, is_default) for item in value]
        if not isinstance(value, dict):
            return value
        absent = {
            name: fill(child, child.keywords["default"], True)
            for name, child in shape.fields.items()
            if name not in value and "default" in child.keywords
        }
        return {name: fill(shape.child(name), part, is_default) for name, part in value.items()} | absent

    return fill(top, {name: value for name, value in data.items() if name != "status"}, False)
