"""What an API server holds against the objects of a chart, given how Helm sends them."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.kube.schemas.admission import objections
from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.misfit import Fault, Misfit
from bot.core.kube.schemas.releases import FLUX, Releases
from bot.core.kube.schemas.serving import Apis
from bot.core.kube.schemas.spelling import nearest
from bot.core.kube.validation.refusal import ErrorType
from bot.core.message import Message, msg
from bot.core.rules.objects.invalid_name import refusal_of_name
from bot.core.rules.schema.support.target import apis_for
from bot.core.rules.server.support.refusals import complaints
from bot.core.rules.server.support.standing import as_of
from bot.core.rules.shared.identity import stable_field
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
    apis = apis_for(release.declaration, cluster)
    gate = cluster.installation.gate("helm-controller", "UseHelm3Defaults")
    is_server_side = _is_server_side(release, apis.releases, has_old_defaults=gate is True, is_new=is_new)
    if not release.is_for_this_cluster:
        apis = Apis(Catalog.stock(), Releases())
    for rendered in release.objects or ():
        if not rendered.in_doubt and rendered.kind != "CustomResourceDefinition":
            doubt = _doubt_of_hook(rendered, release)
            found = _against(rendered, apis, is_server_side)
            yield from (replace(each, doubt=each.doubt or doubt) for each in found)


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


def _against(rendered: ChartObject, apis: Apis, is_server_side: bool) -> Iterator[Objection]:
    api_version, kind = text_at(rendered.data, "apiVersion"), rendered.kind
    if not text_at(rendered.data, "kind"):
        return
    if rendered.data.get("apiVersion") is None:
        yield Objection(rendered, ("apiVersion",), msg("which lacks {}", "apiVersion"), "apiVersion not set")
        return
    if api_version and (unserved := apis.unserved(api_version, kind)):
        is_sure = unserved.certain and not rendered.asks_for_apis
        doubt = None if is_sure else msg("that turns on the cluster's version")
        if unserved.remark and not unserved.certain:
            doubt = unserved.remark
        said = f'no matches for kind "{kind}" in version "{api_version}"'
        yield Objection(
            rendered,
            (unserved.field,),
            msg("but {}", unserved.reason),
            said,
            doubt,
            is_worth_a_warning=not rendered.asks_for_apis,
        )
        return
    if said := refusal_of_name(rendered):
        yield Objection(rendered, ("metadata", "name"), msg("whose name the API server refuses"), said)
    schema = apis.catalog.schema(api_version, kind)
    misfits = [
        each for each in (objections(schema, rendered.data, apis.releases) if schema else ()) if _reaches_server(each)
    ]
    for misfit in misfits:
        objection = _of_misfit(misfit, rendered)
        if misfit.fault is Fault.UNKNOWN_FIELD and schema and not schema.doubt and not misfit.remark:
            objection = replace(objection, doubt=None)  # Helm does not drop it from a built-in kind, as Flux would
        is_null = misfit.fault is Fault.WRONG_TYPE and value_at(rendered.data, *misfit.field) is None
        if not is_server_side and (is_null or misfit.fault in (Fault.UNKNOWN_FIELD, Fault.REPEATED_ITEM)):
            doubt = msg("server-side apply refuses it; a release that was installed without that lets it pass")
            objection = replace(objection, doubt=objection.doubt or doubt)
        yield objection
    wrong = [each.field for each in misfits if each.fault is not Fault.UNKNOWN_FIELD]
    for complaint in complaints(rendered.data):
        refusal = as_of(apis.releases.kubernetes, complaint)
        if refusal and not any(_overlap(refusal.field, each) for each in wrong):
            lacks = refusal.verdict is ErrorType.REQUIRED
            clause = msg("which lacks {}" if lacks else "whose {} the API server refuses", dotted(refusal.field))
            yield Objection(rendered, refusal.field, clause, refusal.flux_says, refusal.doubt, refusal.is_about_key)


def _reaches_server(misfit: Misfit) -> bool:
    """helm-controller rewrites an object's own labels and annotations, which may make strings of them."""
    return misfit.field[:2] not in (("metadata", "labels"), ("metadata", "annotations"))


def _of_misfit(misfit: Misfit, rendered: ChartObject) -> Objection:
    name, doubt = dotted(misfit.field), None if misfit.certain else misfit.remark or msg("some clusters accept it")
    objection = Objection(
        rendered, misfit.field, msg("whose {} must be {}", name, misfit.expected), misfit.flux_says, doubt
    )
    if misfit.fault is Fault.UNKNOWN_FIELD:
        meant = next(iter(nearest(str(misfit.field[-1]), misfit.allowed)), "")
        said = f".{name}: field not declared in schema"
        return replace(
            objection, clause=msg("which has no field {}", name), flux_says=said, is_about_key=True, meant=meant
        )
    if misfit.fault is Fault.MISSING_FIELD:
        return replace(objection, clause=msg("which lacks {}", name))
    if misfit.fault is Fault.REPEATED_ITEM:
        return replace(objection, clause=msg("whose {} repeats an earlier item", name))
    return replace(objection, wants_text=misfit.fault is Fault.WRONG_TYPE and "string" in str(misfit.expected))


def _overlap(one: Field, other: Field) -> bool:
    return is_within(one, other) or is_within(other, one)
