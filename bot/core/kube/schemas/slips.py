"""What a schema of another release than the cluster's CRD can prove: the slips that no release would accept.

Where a release respells a name that the schema still has, the new spelling looks like a slip. Of 3,345 fields, enum
members and types in which a newer catalog differs from the default one, 3 give errors.
"""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.novelty import (
    allowing_for_additions,
    fits,
    holds_in_any_release,
    is_outside_enum,
    places_for,
)
from bot.core.kube.schemas.serving import is_misspelt
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.structure import Sender
from bot.core.kube.schemas.traverse import shape_at, walk
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.source.values import Data, Field, text_at, value_at
from bot.core.suggest import is_one_edit_apart

_QUOTED = {("boolean",): "true|false", ("integer",): "[0-9]+"}
_COMMON_NAMES = ("name", "namespace", "kind", "type", "size", "timeout", "key", "version", "labels", "annotations")
"""Releases add these at one level after another, as `name` to the rules of a route."""
_MOST_JUDGED = 50
"""Of one object's violations, as each may search much of a large schema."""


def allowing_for_another_release(found: list[Violation], schema: Schema, data: Data, sender: Sender) -> list[Violation]:
    """Puts a doubt on all but clear slips."""
    judged, others = found[:_MOST_JUDGED], found[_MOST_JUDGED:]
    kept, new, doubt = [], _possibly_new(judged, schema, data), schema.release_doubt
    empty = {each.field for each in found if value_at(data, *each.field) is None}
    for each in judged:
        # In clusters that run, nearly all that the catalog lacks, and that does not look mistaken, is just newer.
        is_unchecked = schema.is_public and each.field in new and not places_for(each.field, schema, data)
        # A variable that is left in a text has its own rule, which sees the whole cluster.
        is_unchecked |= each.type is ErrorType.INVALID and "${" in text_at(data, *each.field)
        if each.field[:1] == ("metadata",) or _is_clear_slip(each, empty, schema, data):
            kept.append(each)
        # A chart's author knows the release that it is for, and templates leave keys empty that have a default there.
        elif not (sender.is_helm and (is_unchecked or each.field in empty)):
            kept.append(replace(each, doubt=each.doubt or doubt, remark=doubt, flux_says="", is_unchecked=is_unchecked))
    return kept + [replace(each, doubt=doubt, flux_says="", is_unchecked=True) for each in others]


def _possibly_new(found: list[Violation], schema: Schema, data: Data) -> set[Field]:
    judged = allowing_for_additions(found, schema, data, msg(""), is_ahead=False)
    # Where a new field brings a new shape, that may excuse a missing one, but seldom a bad value.
    return {it.field for it in judged if it.may_be_new and (it.type is not ErrorType.INVALID or is_outside_enum(it))}


def _is_clear_slip(violation: Violation, empty: set[Field], schema: Schema, data: Data) -> bool:
    """`empty` are the fields that need a value and have none."""
    value = value_at(data, *violation.field)
    if value is None:  # a release may add a default, or drop a demand
        return False
    if violation.type is ErrorType.UNKNOWN_FIELD:
        return _is_misspelt_field(violation, empty, schema, data) or _is_misplaced(violation.field, empty, schema, data)
    if is_outside_enum(violation):
        return isinstance(value, str) and any(_is_misspelt_member(value, it, schema) for it in violation.allowed)
    if not schema.is_public:
        return holds_in_any_release(violation, schema)
    shape = shape_at(schema.shape, violation.field)
    return violation.type is ErrorType.WRONG_TYPE and shape is not None and _is_slip_of_syntax(shape, value)


def _is_near(written: str, known: str) -> bool:
    """Short names that are one letter apart are often both real, as `hpa` and `vpa` are, but not after a swap."""
    is_swapped = len(known) > 3 and sorted(written) == sorted(known) and is_one_edit_apart(written, known)
    return is_swapped or is_misspelt(written, known) or re.sub("[-_]", "", written).lower() == known.lower()


def _is_misspelt_field(violation: Violation, empty: set[Field], schema: Schema, data: Data) -> bool:
    parent, name, value = violation.field[:-1], str(violation.field[-1]), value_at(data, *violation.field)
    # Releases do turn one value into a list, as `credentialName` into `credentialNames`. Then the type differs too.
    return any(
        fits(schema.shape, (*parent, known), value) or not (schema.is_public or name == f"{known}s")
        for known in violation.allowed
        if _is_near(name, known) or ((*parent, known) in empty and is_one_edit_apart(name, known))
        if known not in value_at(data, *parent) and not (schema.is_public and _may_be_respelt(name, known))
    )


def _may_be_respelt(name: str, known: str) -> bool:
    """Releases have made `proxyUrl` of `proxyURL`, and `prefixListsIDs` of `PrefixListsIDs`."""
    one, other = (re.sub("(?<=[A-Z])[A-Z]+(?![a-z])", lambda it: it[0].lower(), each) for each in (name, known))
    return one in (other, other[:1].lower() + other[1:])


def _is_misspelt_member(value: str, member: str, schema: Schema) -> bool:
    if schema.is_public:  # some operators have come to accept each member in lower case too
        return _is_near(value, member) and value.lower() != member.lower()
    return _is_near(value, member) or value.lower() in member.lower()  # as `Prefix` is in `PathPrefix`


def _is_misplaced(field: Field, empty: set[Field], schema: Schema, data: Data) -> bool:
    """One new field in twenty has the name of another level's, so where that is likely the place must miss it."""
    value, may_be_new = value_at(data, *field), schema.is_public or field[-1] in _COMMON_NAMES
    return any(
        not may_be_new or len(field) == 1 or place in empty or place[:-1] in empty
        for place in places_for(field, schema, data)
        if value_at(data, *place) is None and (shape := shape_at(schema.shape, place))
        if not any(walk(shape, value, place))
    )


def _is_slip_of_syntax(shape: Shape, value: Any) -> bool:
    """A lost dash, a stray one, or quotes too many. Releases do widen a type, as from an integer to a duration."""
    if shape.items:
        return not any(walk(shape.items, value, (0,)))
    if isinstance(value, list):
        return len(value) == 1 and not any(walk(shape, value[0], (0,)))
    return isinstance(value, str) and shape.types in _QUOTED and bool(re.fullmatch(_QUOTED[shape.types], value))
