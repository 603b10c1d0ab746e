"""Finds the level at which a stray field belongs."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.kube.schemas.walk import described, fields_of
from bot.core.rules.schema.support.case import Case
from bot.core.source.values import Field

_FARTHEST = 4
"""In levels, up and then down."""


def home_of(case: Case, stray: Field) -> Field | None:
    """The nearest mapping that declares the field, lacks it and takes its value. None if two are as near."""
    name, value = stray[-1], case.value(stray)
    # A label selector written like a Service's.
    selector = case.shape(stray[:-1])
    if selector and "matchLabels" in selector.fields and isinstance(value, str):
        return (*stray[:-1], "matchLabels")
    ranked = sorted(
        ((_distance(stray[:-1], home) + 2 * is_absent, home) for home, is_absent in _declaring(case, str(name))),
        key=lambda each: each[0],
    )
    fitting = [each for each in ranked if each[0] <= _FARTHEST and case.would_fit((*each[1], name), value)]
    return fitting[0][1] if fitting and (len(fitting) == 1 or fitting[0][0] < fitting[1][0]) else None


def _declaring(case: Case, name: str) -> Iterator[tuple[Field, bool]]:
    """Each such mapping, and whether it is yet to be written."""
    for shape, value, field in described(case.schema.shape, case.rendered.data):
        if not isinstance(value, dict) or field[:1] == ("status",):
            continue
        fields = fields_of(shape, not field)
        if name in fields and name not in value:
            yield field, False
        for key, child in fields.items():
            if key != "status" and value.get(key) is None and name in child.fields:
                yield (*field, key), True


def _distance(one: Field, other: Field) -> int:
    pairs = zip(one, other, strict=False)
    shared = next((depth for depth, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
    return sum(isinstance(step, str) for step in one[shared:] + other[shared:])
