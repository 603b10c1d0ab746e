"""`allOf`, `anyOf`, `oneOf` and `not`. Their branches only add conditions: they declare no field and no default."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from bot.core.kube.schemas.constraints import bad_values, matches
from bot.core.kube.schemas.shape import COMBINATORS, Shape, is_known_key
from bot.core.kube.schemas.traverse import has_type
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import listing, msg
from bot.core.source.values import Field, Unknown, dotted

Truth = bool | None
"""None where it cannot be told."""

_DEMANDS = {
    "allOf": (msg("fit all of its schema's conditions"), "must validate all the schemas (allOf)"),
    "anyOf": (msg("fit one of its schema's alternatives"), "must validate at least one schema (anyOf)"),
    "oneOf": (msg("fit exactly one of its schema's alternatives"), "must validate one and only one schema (oneOf)"),
    "not": (msg("not take a form that its schema forbids"), "must not validate the schema (not)"),
}


def broken_combinations(shape: Shape, value: Any, field: Field) -> Iterator[Violation]:
    for combinator in COMBINATORS:
        if combinator in shape.keywords and _holds(shape, combinator, value) is False:
            branches = shape.branches(combinator)
            named = tuple(dict.fromkeys(name for each in branches for name in (*each.required, *each.fields)))
            demand, complaint = _DEMANDS[combinator]
            says = f'"{dotted(field)}" {complaint}'
            detail = msg("{} for {}", demand, listing(named)) if named else demand
            yield Violation(field, ErrorType.BROKEN_RULE, detail, says, allowed=named)


def _holds(shape: Shape, combinator: str, value: Any) -> Truth:
    truths = [_fits(branch, value) for branch in shape.branches(combinator)]
    if combinator == "allOf" or not truths:
        return _all(truths)
    sure, possible = truths.count(True), len(truths) - truths.count(False)
    least, most = {"anyOf": (1, len(truths)), "oneOf": (1, 1), "not": (0, 0)}[combinator]
    if possible < least or sure > most:
        return False
    return True if sure >= least and possible <= most else None


def _fits(shape: Shape, value: Any) -> Truth:
    if isinstance(value, Unknown) or value is None or not shape.is_readable:
        return None
    if shape.types and not has_type(value, shape.types):
        return False
    truths = [_holds(shape, combinator, value) for combinator in COMBINATORS if combinator in shape.keywords]
    truths += [False if violation.certain else None for violation in bad_values(shape, value, ())]
    truths += [None] if _is_checked_loosely(shape, value) else []
    if isinstance(value, dict):
        if not all(map(is_known_key, value)):
            return None
        truths += [name in value for name in shape.required]
        truths += [_fits(child, part) for name, part in value.items() if (child := shape.child(name))]
    elif isinstance(value, list) and shape.items:
        truths += [_fits(shape.items, item) for item in value]
    return _all(truths)


def _is_checked_loosely(shape: Shape, value: Any) -> bool:
    """Then to find no fault does not show that it fits."""
    keywords = shape.keywords
    if isinstance(value, dict | list):
        return not keywords.keys().isdisjoint(("enum", "minProperties", "maxProperties"))
    is_unread = isinstance(value, str) and matches(keywords.get("pattern", ""), value) is None
    return is_unread or "format" in keywords or "multipleOf" in keywords


def _all(truths: list[Truth]) -> Truth:
    return False if False in truths else None if None in truths else True
