"""Sorts an object's misfits by their causes, so that one mistake gives one finding."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.kube.violation import ErrorType, Violation
from bot.core.rules.finding import Consequence
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.schema.support.slipped import slip_of
from bot.core.rules.schema.support.strays import stray_cause
from bot.core.rules.schema.support.values import value_cause
from bot.core.rules.shared.sops import SOPS, lacks_decryption

_MOST_SEARCHES = 8
"""For slips in one object, as each takes a while."""

# What stands in the wrong place or shape explains what is missing, and not the other way round.
_ORDER = (ErrorType.UNKNOWN_FIELD, ErrorType.WRONG_TYPE, ErrorType.INVALID, ErrorType.DUPLICATE, ErrorType.REQUIRED)


def causes(case: Case) -> Iterator[Cause]:
    # That key is missing-decryption's finding.
    explained = {each for each in case.misfits if each.field == SOPS and lacks_decryption(case.rendered)}
    searches = 0

    def search(misfit: Violation) -> Cause | None:
        nonlocal searches
        searches += 1
        return slip_of(case, misfit) if searches <= _MOST_SEARCHES else None

    for misfit in sorted(case.misfits, key=lambda each: (*_ORDER, each.type).index(each.type)):
        if misfit not in explained:
            cause = (stray_cause if misfit.type is ErrorType.UNKNOWN_FIELD else value_cause)(case, misfit, search)
            explained.update(cause.misfits)
            yield _at_its_worst(cause)


def _at_its_worst(cause: Cause) -> Cause:
    worst = next((each for each in cause.misfits if each.certain), None)
    if worst is None or cause.finding.fails:
        return cause
    is_lack = all(each.type is ErrorType.REQUIRED for each in cause.misfits if each.certain)
    return replace(
        cause,
        finding=replace(
            cause.finding,
            consequence=Consequence.FAILURE,
            flux_says=worst.flux_says,
            depends_on_kustomization_spec=is_lack,
        ),
    )
