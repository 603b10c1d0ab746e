"""All that a schema holds against an object, on a cluster that runs certain releases."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.passes import remembers_passes
from bot.core.prose import say
from bot.core.schemas.catalog import Schema
from bot.core.schemas.cel.evaluate import Evaluator
from bot.core.schemas.combinators import broken_combinations
from bot.core.schemas.defaults import TooManyDefaultsError, defaulted
from bot.core.schemas.fit import Rewrites, may_be_partial, misfits
from bot.core.schemas.misfit import Fault, Misfit
from bot.core.schemas.releases import FLUX, KUBERNETES, Product, Releases, Version
from bot.core.schemas.shape import MEMBERS_SINCE, REQUIRED_SINCE, SINCE
from bot.core.schemas.walk import described, shape_at
from bot.core.source.values import Data, Unknown, dotted, is_within

_FIRST_WITH_CEL = (1, 25)


@remembers_passes
def objections(schema: Schema, data: Data, releases: Releases, rewrites: Rewrites | None = None) -> list[Misfit]:
    found = misfits(schema, data, rewrites)
    product = KUBERNETES if schema.builtin else FLUX
    stated = None if schema.from_repository else releases.stated(product)
    if stated and stated < product.newest:
        later = list(_from_later_releases(schema, data, product, stated))
        found = later + [
            each
            for each in found
            if not _is_required_later(each, schema, product, stated)
            and not any(is_within(each.field, one.field) for one in later)
        ]
    # The API server, too, runs no rule on an object of the wrong shape.
    if not schema.builtin and not any(each.certain for each in found):
        is_enforced = not may_be_partial(data) and (releases.kubernetes or _FIRST_WITH_CEL) >= _FIRST_WITH_CEL
        is_certain = is_enforced and not schema.doubt and not schema.has_webhook
        found += [
            replace(each, certain=is_certain, remark=schema.doubt) for each in _broken_rules(schema, data, stated)
        ]
    return [_maybe_new(each, product, stated) for each in found] if stated and stated > product.newest else found


def _broken_rules(schema: Schema, data: Data, stated: Version | None) -> Iterator[Misfit]:
    try:
        complete = defaulted(schema.shape, data)
    except TooManyDefaultsError:
        return
    evaluator = Evaluator(stated and (stated[1] if stated[0] == FLUX.newest[0] else 0))
    for shape, value, field in described(schema.shape, complete):
        if value is not None and not isinstance(value, Unknown) and field[:1] != ("status",):
            yield from broken_combinations(shape, value, field)
            yield from evaluator.broken_rules(shape, value, field)


def _from_later_releases(schema: Schema, data: Data, product: Product, stated: Version) -> Iterator[Misfit]:
    for shape, value, field in described(schema.shape, data):
        if SINCE in shape.keywords and (since := product.release(shape.keywords[SINCE])) > stated:
            fault, expected = Fault.UNKNOWN_FIELD, say("a known field")
            says = f".{dotted(field)}: field not declared in schema"
        elif isinstance(value, str) and value in (members := shape.keywords.get(MEMBERS_SINCE, ())):
            if (since := product.release(members[value])) <= stated:
                continue
            fault, expected = Fault.BAD_VALUE, say("a value that {} knows", product.named(stated))
            says = f"{dotted(field)}: Unsupported value"
        else:
            continue
        remark = say("it came with {}, and this cluster runs {}", product.named(since), product.named(stated))
        # Flux drops a built-in field that is empty, or newer than its own Go types.
        yield Misfit(field, fault, expected, not schema.builtin, says, remark=remark)


def _is_required_later(misfit: Misfit, schema: Schema, product: Product, stated: Version) -> bool:
    shape = shape_at(schema.shape, misfit.field) if misfit.fault is Fault.MISSING_FIELD else None
    since = shape and shape.keywords.get(REQUIRED_SINCE)
    return bool(since and product.release(since) > stated)


def _maybe_new(misfit: Misfit, product: Product, stated: Version) -> Misfit:
    """A release adds fields and values, and loosens rules. It changes no type, and no quantity's syntax."""
    is_lasting = misfit.fault in (Fault.WRONG_TYPE, Fault.REPEATED_ITEM)
    if is_lasting or (product is KUBERNETES and misfit.fault is Fault.BAD_VALUE and not misfit.allowed):
        return misfit
    remark = say("this cluster runs {}, and preflux's schemas end at {}.{}", product.named(stated), *product.newest)
    return replace(misfit, certain=False, remark=remark)
