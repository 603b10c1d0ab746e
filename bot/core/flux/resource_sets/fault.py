"""The failure of a ResourceSet that the operator cannot expand."""

from __future__ import annotations

from dataclasses import dataclass

from bot.core.flux.fleet import RefusedObject
from bot.core.flux.resource_sets.inputs import InputSet


@dataclass(frozen=True, eq=False, kw_only=True)
class BadTemplate(RefusedObject):
    inputs: InputSet | None = None
    """Those with which it fails, unless it fails with any."""
    absent_key: str = ""
    unknown_function: str = ""
