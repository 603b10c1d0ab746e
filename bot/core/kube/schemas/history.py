"""The parts of an object that older releases lack."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.kube.schemas.releases import Product, Version
from bot.core.kube.schemas.shape import MEMBERS_SINCE, SINCE, Shape
from bot.core.kube.schemas.walk import described
from bot.core.source.values import Data, Field


class Addition(NamedTuple):
    field: Field
    since: Version
    is_member: bool
    """It is the field's value that came then, as a member of its enum."""


def introduced(top: Shape, data: Data, product: Product) -> Iterator[Addition]:
    """Outermost first, and a field before its value."""
    for shape, value, field in described(top, data):
        if SINCE in shape.keywords:
            yield Addition(field, product.release(shape.keywords[SINCE]), False)
        if isinstance(value, str) and value in (members := shape.keywords.get(MEMBERS_SINCE, ())):
            yield Addition(field, product.release(members[value]), True)
