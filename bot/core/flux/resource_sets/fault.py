"""The failure of a ResourceSet that the operator cannot expand."""

from __future__ import annotations

from bot.core.flux.fleet import RefusedObject
from bot.core.flux.resource_sets.inputs import InputSet


class BadTemplate(RefusedObject, frozen=True, eq=False, kw_only=True):
    """The operator cannot expand the ResourceSet."""

    inputs: InputSet | None = None
    """Those with which it fails, unless it fails with any."""
    absent_key: str = ""
    unknown_function: str = ""
