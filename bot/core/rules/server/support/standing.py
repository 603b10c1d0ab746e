"""The refusals that these rules report: those that a cluster would make, and that the schema rules leave over."""

from __future__ import annotations

from msgspec.structs import asdict

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validation import built_in
from bot.core.kube.violation import ErrorType, Topic, Violation
from bot.core.memo import once_for_each
from bot.core.rules.finding import Finding
from bot.core.rules.schema.support.case import Case, Cause
from bot.core.rules.schema.support.causes import causes
from bot.core.rules.schema.support.target import apis_for
from bot.core.rules.server.support.refusals import complaints
from bot.core.source.values import Data, Field, is_within, value_at


class Outranking(Violation, frozen=True, kw_only=True):
    """It proves that a mistake of which a schema rule only warns is an error, and takes that warning's place."""

    warning: Finding


def standing(topic: Topic, rendered: Object, cluster: Cluster, fleet: Fleet) -> list[Violation]:
    return [each for each in _refusals_of(rendered, cluster, fleet) if each.topic is topic]


@once_for_each
def _refusals_of(rendered: Object, cluster: Cluster, fleet: Fleet) -> list[Violation]:
    runs = apis_for(rendered, cluster).releases.kubernetes
    found = [made for each in complaints(rendered.data) if (made := as_of(runs, each))]
    case = Case.of(rendered, cluster, fleet) if found else None
    for cause in causes(case) if case else ():
        found = _left_by(cause, found, rendered.data)
    return found


as_of = built_in.as_of


def _left_by(cause: Cause, found: list[Violation], data: Data) -> list[Violation]:
    """What follows from a schema rule's finding goes, unless it makes an error of a warning."""
    cured: set[Field] = set()
    if cause.change:
        written, meant = ({each.field for each in complaints(version)} for version in cause.change)
        cured = written - meant
    # The rule for unknown fields raises its own warning, where its repair cures a refusal.
    is_raised = cause.misfits[0].type is ErrorType.UNKNOWN_FIELD and any(
        each.field in cured and not each.doubt for each in found
    )
    # What these checks would refuse, a newer Kubernetes may accept.
    is_settled = is_raised or cause.finding.fails or any(each.may_be_new for each in cause.misfits)
    left = []
    for refusal in found:
        follows = refusal.field in cured or any(_accounts_for(each, refusal, data) for each in cause.misfits)
        if not follows or isinstance(refusal, Outranking):
            left.append(refusal)
        elif not (is_settled or refusal.doubt):
            left.append(Outranking(**asdict(refusal), warning=cause.finding))
            is_settled = True
    return left


def _accounts_for(misfit: Violation, refusal: Violation, data: Data) -> bool:
    if misfit.type is not ErrorType.UNKNOWN_FIELD:
        is_absent = misfit.type is ErrorType.REQUIRED
        is_above = any(is_within(field, misfit.field) for field in (refusal.field, refusal.rival) if field)
        return is_above or (is_within(misfit.field, refusal.field) and (misfit.certain or is_absent))
    # An unknown field in the very mapping that lacks one was presumably meant for it.
    holder = refusal.lacks or ()
    while holder and not isinstance(value_at(data, *holder), dict):
        holder = holder[:-1]
    is_for_want = refusal.type is ErrorType.REQUIRED or (refusal.topic is Topic.SELECTOR and bool(refusal.lacks))
    return is_for_want and misfit.field[:-1] == holder
