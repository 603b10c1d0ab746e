"""An object of a namespaced kind has no namespace once everything is rendered.

A kustomization, a component, a patch or `targetNamespace` may supply it. Cluster-scoped kinds, and kinds whose scope
the repository does not show, are left alone. The fix takes the namespace from the objects that use this one, else
from its neighbours, else it is `default`. For a base that other overlays put elsewhere, it goes in the overlay.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter  # <- error, fixable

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
from functools import partial

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.kube.validation.names import NAMESPACE
from bot.core.kube.violation import Check
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, Fix, fix_of, span_of
from bot.core.rules.objects.support.namespace_guess import likely_namespace
from bot.core.rules.rule import Rule
from bot.core.rules.shared.mentions import mentions_of
from bot.core.rules.shared.patches import names_in_patches
from bot.core.rules.shared.violations import violations_of
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.values import text_at
from bot.core.source.yaml_edits import add_after, add_before, set_scalar


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for violation in (each for each in violations_of(rendered, cluster) if each.source is Check.NAMESPACE):
        namespace, reason = likely_namespace(rendered, cluster)
        # If the build printed a namespace, a variable that is not set made it empty.
        is_emptied = bool(text_at(rendered.printed.data, *NAMESPACE))
        yield Finding(
            Consequence.FAILURE,
            msg("{} has no namespace", rendered.title),
            partial(_span, rendered, is_emptied, fleet),
            rendered.owner,
            rendered.id,
            label=msg("no {} here, and no overlay or {} adds one", "namespace", "targetNamespace"),
            flux_says=f"{rendered.reference} {violation.flux_says}",
            notes=(reason,),
            help=msg("add {}", f"namespace: {namespace}"),
            fixes=() if is_emptied else partial(_fixes, rendered, namespace, cluster, fleet),
            depends_on_kustomization_spec=True,
        )


def _metadata(rendered: Object, fleet: Fleet) -> Location | None:
    """The mapping that holds its name: `metadata`, or its generator's entry."""
    origin = fleet.locate.origin(rendered)
    return origin if rendered.printed.generated_in else origin and origin.nearest(("metadata",))


def _span(rendered: Object, is_emptied: bool, fleet: Fleet) -> Span:
    emptied, holder = fleet.locate.written(rendered, NAMESPACE) if is_emptied else None, _metadata(rendered, fleet)
    own = holder and (holder.child("namespace") or holder.child("name", any_case=True) or holder)
    return span_of(emptied or own, rendered)


def _fixes(rendered: Object, namespace: str, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    def with_users(objects: list[Object]) -> list[Object]:
        # kustomize links a reference to a generated or prefixed name only within one namespace.
        return objects + [mention.by for each in objects for mention in mentions_of(each, cluster)]

    if not (name := (holder := _metadata(rendered, fleet)) and holder.child("name", any_case=True)):
        return ()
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
    elsewhere = [
        each
        for each in _other_uses(rendered, name, fleet)
        if (each.namespace or likely_namespace(each, fleet.cluster_of(each.owner))[0]) != namespace
    ]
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


def _other_uses(rendered: Object, name: Location, fleet: Fleet) -> Iterator[Object]:
    """The objects that other overlays make of the same document."""
    file = home_of(rendered)
    for other in fleet.clusters_reading(name.file.path):
        for each in inventory_of(other).of_kind(rendered.group, rendered.kind):
            is_other_build = each.built.layout.directory != rendered.built.layout.directory
            is_candidate = is_other_build and not isinstance(each, ChartObject) and home_of(each) == file
            origin = fleet.locate.origin(each) if is_candidate else None
            if origin and origin.node.start <= name.node.start < origin.node.end:
                yield each


RULE = Rule(
    "missing-namespace",
    msg("Unlike kubectl, Flux does not pick a default namespace, and one such object stops its whole Kustomization."),
    invalid=check,
)
