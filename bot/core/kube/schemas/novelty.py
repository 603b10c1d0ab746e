"""Tells a mistake from what a release that is newer than the shipped schemas may have added.

It can err where the newer CRDs are not in view. Of the 109 fields and enum members that Flux 2.3 to 2.10 added, 9 count
as mistakes when each is written alone against the schemas of the release before.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.kube.schemas import stock
from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.releases import FLUX, product_of
from bot.core.kube.schemas.shape import Shape
from bot.core.kube.schemas.stock import shipped
from bot.core.kube.schemas.traverse import fields_of, shape_at, walk
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message
from bot.core.source.values import Data, Field, dotted, value_at
from bot.core.suggest import closest, is_one_edit_apart, nearest

_FIELD_NAME = re.compile(r"[a-z][a-zA-Z0-9]*")
_MEMBER = re.compile(r"[a-zA-Z][\w./-]*")
_DURATION = "ms|s|m"
_FARTHEST = 3
_LEAST_LIKENESS = 0.88
# Names that are known to mean something else: they were removed, or belong to kustomize's file or a chart's values.
_FOREIGN_FIELDS = {
    "GitRepository": "accessFrom branch gitImplementation path",
    "HelmRelease": "affinity autoscaling config enabled env fullnameOverride global image ingress nameOverride"
    " nodeSelector patchesJson6902 patchesStrategicMerge persistence podAnnotations replicaCount replicas resources"
    " service serviceAccount tolerations valuesFile",
    "Kustomization": "bases commonAnnotations commonLabels configMapGenerator patchesJson6902 patchesStrategicMerge"
    " replacements resources secretGenerator validation values",
}


def allowing_for_additions(
    found: list[Violation], schema: Schema, data: Data, remark: Message, *, is_ahead: bool
) -> list[Violation]:
    """Puts a doubt on what a newer release may accept. `is_ahead`: the cluster is known to run one."""
    lacking = [each.field for each in found if each.type is ErrorType.REQUIRED]
    candidates = [each.field for each in found if _may_be_addition(each, lacking, schema, data)]
    # A field that the schema knows at another level is misplaced, unless a really new field stands beside or below
    # it: a new mapping may well reuse a common name, such as `timeout`.
    new = [each for each in candidates if not _belongs_elsewhere(each, schema, data)]
    shapes = {each[:depth] for each in new for depth in range(len(each))}
    additions = {each for each in candidates if each[:-1] in shapes}
    around = {each[:-1] for each in additions}

    def may_be_accepted(violation: Violation) -> bool:
        if violation.type is ErrorType.UNKNOWN_FIELD or is_outside_enum(violation):
            return violation.field in additions
        if holds_in_any_release(violation, schema):
            return False
        # A new field or member may bring a new shape, in which the old demands around it no longer hold.
        is_below = any(violation.field[:depth] in around for depth in range(len(violation.field) + 1))
        return is_ahead or is_below or (violation.type is ErrorType.BROKEN_RULE and violation.field in shapes)

    return [replace(it, doubt=remark, remark=remark, may_be_new=True) if may_be_accepted(it) else it for it in found]


def is_outside_enum(violation: Violation) -> bool:
    return violation.type is ErrorType.INVALID and bool(violation.allowed)


def holds_in_any_release(violation: Violation, schema: Schema) -> bool:
    """No release changes a type, an object's metadata, or the syntax of a quantity or a duration."""
    if violation.type in (ErrorType.WRONG_TYPE, ErrorType.DUPLICATE) or violation.field[:1] == ("metadata",):
        return True
    shape = shape_at(schema.shape, violation.field)
    is_duration = shape is not None and _DURATION in shape.keywords.get("pattern", "")
    return violation.type is ErrorType.INVALID and (schema.builtin or is_duration)


def _may_be_addition(violation: Violation, lacking: list[Field], schema: Schema, data: Data) -> bool:
    if violation.field[:1] == ("metadata",):
        return False
    if violation.type is ErrorType.UNKNOWN_FIELD:
        return not _is_mistaken_field(violation, lacking, schema, data)
    return is_outside_enum(violation) and not _is_mistaken_member(violation, data)


def _is_mistaken_member(violation: Violation, data: Data) -> bool:
    value = value_at(data, *violation.field)
    if not isinstance(value, str) or not _MEMBER.fullmatch(value) or nearest(value, violation.allowed):
        return True
    if any(value.lower() in member.lower() for member in violation.allowed):  # as `Replace` is in `CreateReplace`
        return True
    # A reference to the wrong one of Flux's kinds, or to a misspelt one.
    kinds = [kind for group, kinds in shipped().items() if product_of(group) is FLUX for kind in kinds]
    is_reference = dotted(violation.field).endswith("Ref.kind")
    return is_reference and (value in kinds or bool(nearest(value, kinds)))


def _is_mistaken_field(violation: Violation, lacking: list[Field], schema: Schema, data: Data) -> bool:
    parent, name, value = violation.field[:-1], str(violation.field[-1]), value_at(data, *violation.field)
    if not _FIELD_NAME.fullmatch(name) or value is None or (not parent and "spec" in violation.allowed):
        return True
    if name in _FOREIGN_FIELDS.get(schema.kind, "").split() and (parent == ("spec",) or "patches" in name):
        return True
    # A key with nothing under it has lost its children.
    if None in value_at(data, *parent).values():
        return True
    group = schema.api_version.rpartition("/")[0]
    versions = [f"{group}/{each}".removeprefix("/") for each in shipped().get(group, {}).get(schema.kind, ())]
    if any((shape := stock.kind_shape(each, schema.kind)) and shape_at(shape, violation.field) for each in versions):
        return True
    # This is stricter than a suggestion, since `healthCheckExprs` was once new beside `healthChecks`.
    if any(
        is_one_edit_apart(name.lower(), it.lower()) or closest(name, [it], _LEAST_LIKENESS) for it in violation.allowed
    ):
        return True
    missing = [each for each in lacking if each[:-1] == parent]
    # It stands in for the one required field that is missing, as `repository` may for `url`.
    return len(missing) == 1 and isinstance(value, str) and fits(schema.shape, missing[0], value)


def _belongs_elsewhere(field: Field, schema: Schema, data: Data) -> bool:
    return any(value_at(data, *each) is None for each in places_for(field, schema, data))


def places_for(field: Field, schema: Schema, data: Data) -> list[Field]:
    """The fields of that name, at other levels, that take its value."""
    if shape_at(schema.shape, field):  # a known field with an unknown value
        return []
    places = ((*each, field[-1]) for each in _nearby_mappings(schema.shape, field[:-1]))
    return [it for it in places if fits(schema.shape, it, value_at(data, *field))]


def _nearby_mappings(top: Shape, parent: Field) -> Iterator[Field]:
    """The mappings that a field may have been meant for: those above, those below, and those beside."""
    yield from (parent[:depth] for depth in range(len(parent)))
    yield from _below(top, parent, _FARTHEST)
    if parent and isinstance(parent[-1], str):
        yield from _below(top, parent[:-1], 1)


def _below(top: Shape, field: Field, levels: int) -> Iterator[Field]:
    shape = shape_at(top, field)
    for name, child in fields_of(shape, not field).items() if shape and levels else ():
        # A field that lost its dash belongs to the first item.
        inner = (*field, name, 0) if child.items and levels == _FARTHEST else (*field, name)
        yield inner
        yield from _below(top, inner, levels - 1)


def fits(top: Shape, field: Field, value: object) -> bool:
    """The field is declared, and takes a value of this type."""
    parent = shape_at(top, field[:-1])
    shape = fields_of(parent, len(field) == 1).get(str(field[-1])) if parent else None
    return shape is not None and not any(
        each.field == field and each.type is ErrorType.WRONG_TYPE for each in walk(shape, value, field)
    )
