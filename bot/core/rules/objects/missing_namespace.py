"""An object of a namespaced kind has no namespace once everything is rendered.

A kustomization, a component, a patch or `targetNamespace` may supply it. Cluster-scoped kinds, and kinds whose scope
the repository does not show, are left alone. The fix takes the namespace from the objects that use this one, else
from its neighbours, else it is `default`. For a base that other overlays put elsewhere, it goes in the overlay.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter

Good:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of, span_of
from bot.core.rules.objects.support.namespace_guess import likely_namespace
from bot.core.rules.rule import Rule
from bot.core.rules.shared.mentions import mentions_of
from bot.core.rules.shared.patches import names_in_patches
from bot.core.source.location import Location
from bot.core.source.values import text_at, value_at
from bot.core.source.yaml_edits import add_after, add_before, set_scalar


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    if not _lacks_namespace(rendered, cluster):
        return
    origin = fleet.locate.origin(rendered)
    holder = origin if rendered.printed.generated_in else origin and origin.nearest(("metadata",))
    name = holder and holder.child("name", any_case=True)
    emptied = fleet.locate.written(rendered, ("metadata", "namespace")) if _namespace_was_printed(rendered) else None
    namespace, reason = likely_namespace(rendered, cluster)
    yield Finding(
        Consequence.FAILURE,
        msg("{} has no namespace", rendered.title),
        span_of(emptied or (holder and holder.child("namespace")) or name or holder, rendered),
        rendered.owner,
        rendered.id,
        label=msg("no {} here, and no overlay or {} adds one", "namespace", "targetNamespace"),
        flux_says=f"{rendered.reference} namespace not specified: the server could not find the requested resource",
        notes=(reason,),
        help=msg("add {}", f"namespace: {namespace}"),
        fixes=() if emptied or not name else _fixes(rendered, name, namespace, cluster, fleet),
        depends_on_kustomization_spec=True,
    )


def _lacks_namespace(rendered: Object, cluster: Cluster) -> bool:
    is_unset = value_at(rendered.data, "metadata", "namespace") in (None, "")
    return is_unset and cluster.catalog.scope(rendered.api_version, rendered.kind) is Scope.NAMESPACED


def _namespace_was_printed(rendered: Object) -> bool:
    """Then a variable that is not set made it empty."""
    return bool(text_at(rendered.printed.data, "metadata", "namespace"))


def _fixes(rendered: Object, name: Location, namespace: str, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    def with_users(objects: list[Object]) -> list[Object]:
        # kustomize links a reference to a generated or prefixed name only within one namespace.
        return objects + [mention.by for each in objects for mention in mentions_of(each, cluster)]

    empty = name.parent and name.parent.child("namespace", any_case=True)
    edit = set_scalar(empty, namespace) if empty else add_after(name, "namespace", namespace)
    # A patch with no namespace matches only an object with none, or with `default`.
    patches = names_in_patches(rendered, name.scalar.text, fleet) if name.scalar and namespace != "default" else ()
    following = [
        add_after(each, "namespace", namespace)
        for each in patches
        if each.parent and not each.parent.child("namespace")
    ]
    in_place = fix_of(msg("add the namespace"), edit, *following, changes=with_users([rendered]))
    twins = [
        each
        for each in fleet.affected_objects()
        if each.kind == rendered.kind
        and home_of(each) == home_of(rendered)
        and each.built.layout.directory != rendered.built.layout.directory
        if (origin := fleet.locate.origin(each)) and origin.node.start <= name.node.start < origin.node.end
    ]
    homes = {each: each.namespace or likely_namespace(each, fleet.cluster_of(each.owner))[0] for each in twins}
    elsewhere = [each for each, other in homes.items() if other != namespace]
    if not elsewhere:
        return in_place
    top = rendered.built.layout.layers[rendered.built.layout.directory].root
    entry = top and (top.child("resources") or top.child("bases"))
    lacking = [each for each in cluster.objects if each.owner is rendered.owner and not each.namespace]
    title = msg("set the namespace in this overlay, since others put the same base elsewhere")
    in_overlay = fix_of(
        title, add_before(entry, "namespace", namespace) if entry else None, changes=with_users(lacking)
    )
    return in_overlay + (in_place if all(each.namespace for each in elsewhere) else ())


RULE = Rule(
    "missing-namespace",
    msg("Unlike kubectl, Flux does not pick a default namespace, and one such object stops its whole Kustomization."),
    object=check,
)
