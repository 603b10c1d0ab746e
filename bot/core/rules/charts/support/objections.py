"""What an API server holds against the objects of a chart, given how Helm sends them."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.kube.schemas.releases import FLUX, Releases
from bot.core.kube.schemas.spelling import nearest
from bot.core.kube.validate import ONLY_SERVER_SIDE
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.shared.violations import validator_of, violations_of
from bot.core.source.values import Field, dotted, is_within, text_at, value_at

_FIRST_WITH_SERVER_SIDE_APPLY = (2, 8)


class Objection(Struct, frozen=True):
    rendered: ChartObject
    field: Field
    clause: Message
    """It follows the object's name and a comma."""
    flux_says: str
    doubt: Message | None = None
    is_about_key: bool = False
    meant: str = ""
    wants_text: bool = False
    is_worth_a_warning: bool = False
    """Even if it is in doubt, and no value of the release causes it."""

    @property
    def key(self) -> str:
        """Without the object's name, which may hold a version."""
        rendered = self.rendered
        file = rendered.template.rpartition("/")[2]
        return f"{rendered.maker.name}/{file}/{rendered.kind}/{stable_field(rendered.data, self.field)}"


def objections_to(release: Release, fleet: Fleet, *, is_new: bool) -> Iterator[Objection]:
    cluster = fleet.cluster_of(release.declaration.owner)
    releases = validator_of(cluster).apis(release.declaration).releases
    gate = cluster.installation.gate("helm-controller", "UseHelm3Defaults")
    is_server_side = _is_server_side(release, releases, has_old_defaults=gate is True, is_new=is_new)
    for rendered in release.objects or ():
        if not rendered.in_doubt and rendered.kind != "CustomResourceDefinition" and text_at(rendered.data, "kind"):
            for violation in _without_repeats(violations_of(rendered, cluster)):
                objection = _objection(rendered, violation)
                doubt = None if is_server_side and objection.doubt is ONLY_SERVER_SIDE else objection.doubt
                yield replace(objection, doubt=doubt or _doubt_of_hook(rendered, release))


def _is_server_side(release: Release, releases: Releases, *, has_old_defaults: bool, is_new: bool) -> bool:
    """For certain. By default an upgrade applies as the install did, which may have been under an older Flux."""
    install, upgrade = (
        value_at(release.declaration.data, "spec", each, "serverSideApply") for each in ("install", "upgrade")
    )
    if releases.oldest(FLUX) < _FIRST_WITH_SERVER_SIDE_APPLY:
        return False
    on_install = install is True or (install is None and not has_old_defaults)
    return on_install if is_new else upgrade == "enabled"


def _doubt_of_hook(rendered: ChartObject, release: Release) -> Message | None:
    events = text_at(rendered.data, "metadata", "annotations", "helm.sh/hook")
    is_off = any(value_at(release.declaration.data, "spec", each, "disableHooks") for each in ("install", "upgrade"))
    if not rendered.is_hook or ("install" in events and "upgrade" in events and not is_off):
        return None
    return msg("it is a hook, which Helm does not apply every time")


def _without_repeats(found: tuple[Violation, ...]) -> Iterator[Violation]:
    wrong = [each.field for each in found if each.source is Check.SCHEMA and each.type is not ErrorType.UNKNOWN_FIELD]
    for each in found:
        if each.source is not Check.BUILT_IN or not any(_overlap(each.field, field) for field in wrong):
            yield each
        if each.source is Check.API:
            return


def _objection(rendered: ChartObject, violation: Violation) -> Objection:
    name = dotted(violation.field)
    clause = msg("whose {} the API server refuses", name)
    found = Objection(rendered, violation.field, clause, violation.flux_says, violation.doubt, violation.is_about_key)
    if violation.type is ErrorType.REQUIRED:
        return replace(found, clause=msg("which lacks {}", name))
    if violation.source is Check.API:
        doubt = violation.doubt or (msg("that turns on the cluster's version") if rendered.asks_for_apis else None)
        clause = msg("but {}", violation.detail)
        return replace(found, clause=clause, doubt=doubt, is_worth_a_warning=not rendered.asks_for_apis)
    if violation.source is Check.NAME:
        return replace(found, clause=msg("whose name the API server refuses"))
    if violation.source is Check.BUILT_IN:
        return found
    if violation.type is ErrorType.UNKNOWN_FIELD:
        meant = next(iter(nearest(str(violation.field[-1]), violation.allowed)), "")
        return replace(found, clause=msg("which has no field {}", name), is_about_key=True, meant=meant)
    if violation.type is ErrorType.DUPLICATE:
        return replace(found, clause=msg("whose {} repeats an earlier item", name))
    wants_text = violation.type is ErrorType.WRONG_TYPE and "string" in str(violation.detail)
    return replace(found, clause=msg("whose {} must be {}", name, violation.detail), wants_text=wants_text)


def _overlap(one: Field, other: Field) -> bool:
    return is_within(one, other) or is_within(other, one)
