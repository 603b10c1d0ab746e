"""An object needs a namespace, and neither its manifest nor an overlay gives it one.

A kustomization, a component, a patch or `targetNamespace` may supply it. A custom resource is checked if its CRD is
in Git or in a chart, or if it is a common kind of a well-known operator. The fix takes the namespace from the objects
that use this one, else from its neighbours, else it is `default`. For a base that other overlays put elsewhere, it
goes in the overlay.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter  # <- error, fixable

Good:

    @@ apps/account.yaml
       name: reporter
    +  namespace: default
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.rename import names_in_patches
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import FLUX_SOURCES, Kustomization, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.kube.validation.names import NAMESPACE
from bot.core.kube.violation import Check
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.mentions import mentions_by, mentions_of
from bot.core.model.violations import violations_of
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import parent
from bot.core.source.values import mapping_at, text_at
from bot.core.source.yaml_edits import add_after, add_before, set_scalar

_POD_LABELS = ("spec", "template", "metadata", "labels")


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for violation in (each for each in violations_of(rendered, cluster) if each.source is Check.NAMESPACE):
        namespace, reason = _likely_namespace(rendered, cluster)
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
            help=msg("add {} to the metadata of {}", f"namespace: {namespace}", rendered.title),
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
    unplaced = (each for each in patches if each.parent and not each.parent.child("namespace"))
    following = [add_after(each, "namespace", namespace) for each in unplaced]
    in_place = fix_of(msg("add the namespace"), edit, *following, changes=with_users([rendered]))
    elsewhere = [
        each
        for each in _other_uses(rendered, name, fleet)
        if (each.namespace or _likely_namespace(each, fleet.cluster_of(each.owner))[0]) != namespace
    ]
    if not elsewhere:
        return in_place
    top = rendered.built.layout.layers[rendered.built.layout.directory].root
    entry = top and (top.child("resources") or top.child("bases"))
    lacking = [each for each in cluster.objects if each.owner is rendered.owner and not each.namespace]
    title = msg("set the namespace in this overlay, since others put the same base elsewhere")
    in_kustomization = add_before(entry, "namespace", namespace) if entry else None
    in_overlay = fix_of(title, in_kustomization, changes=with_users(lacking))
    return in_overlay + (in_place if all(each.namespace for each in elsewhere) else ())


def _other_uses(rendered: Object, name: Location, fleet: Fleet) -> Iterator[Object]:
    """The objects that other overlays make of the same document."""
    file = source_file_of(rendered)
    for other in fleet.clusters_reading(name.file.path):
        for each in inventory_of(other).of_kind(rendered.group, rendered.kind):
            is_other_build = each.built.layout.directory != rendered.built.layout.directory
            is_candidate = is_other_build and not isinstance(each, ChartObject) and source_file_of(each) == file
            origin = fleet.locate.origin(each) if is_candidate else None
            if origin and origin.node.start <= name.node.start < origin.node.end:
                yield each


class _Neighbours:
    """The namespaces of a cluster's objects, indexed once, since a file may hold thousands of objects without one."""

    def __init__(self, cluster: Cluster) -> None:
        self.named: dict[tuple[str, str], list[tuple[Object, str]]] = defaultdict(list)
        self.with_pod_label: dict[tuple[Kustomization, str, str], list[tuple[Object, str]]] = defaultdict(list)
        self.counts: dict[tuple[Kustomization, str, str], Counter[str]] = defaultdict(Counter)
        """By Kustomization, and then by "file" or "directory" and its path, or by "all"."""
        placed = [(each, namespace) for each in cluster.objects if (namespace := _namespace_of(each, cluster))]
        # Sources are often kept in flux-system, apart from what uses them. They count only where there is nothing else.
        with_others = {each.owner for each, _ in placed if each.group != FLUX_SOURCES}
        for each, namespace in placed:
            self.named[each.kind, each.name].append((each, namespace))
            for key, value in mapping_at(each.data, *_POD_LABELS).items():
                self.with_pod_label[each.owner, key, str(value)].append((each, namespace))
            if each.group != FLUX_SOURCES or each.owner not in with_others:
                for scope in (("file", source_file_of(each)), ("directory", parent(source_file_of(each))), ("all", "")):
                    self.counts[each.owner, *scope][namespace] += 1

    def selected_by(self, rendered: Object) -> Counter[str]:
        selector = mapping_at(rendered.data, "spec", "selector")
        selector = mapping_at(selector, "matchLabels") or selector
        lists = (self.with_pod_label[rendered.owner, key, str(value)] for key, value in selector.items())
        found = min(lists, key=len, default=[])
        return Counter(it for each, it in found if selector.items() <= mapping_at(each.data, *_POD_LABELS).items())

    def used_by(self, rendered: Object) -> Counter[str]:
        wanted = {(it.kind, it.name) for it in mentions_by(rendered) if not it.namespace and it.kind != "Namespace"}
        used = [each for key in sorted(wanted) for each in self.named[key]]
        return Counter(it for _, it in [each for each in used if each[0].owner is rendered.owner] or used)


_neighbours_in = once_for_each(_Neighbours)


def _namespace_of(rendered: Object, cluster: Cluster) -> str:
    if (rendered.api_version, rendered.kind) == ("v1", "Namespace"):
        return text_at(rendered.data, "metadata", "name")
    is_global = cluster.catalog.scope(rendered.api_version, rendered.kind) is Scope.CLUSTER
    return "" if is_global else text_at(rendered.data, "metadata", "namespace")


def _likely_namespace(rendered: Object, cluster: Cluster) -> tuple[str, Message]:
    """With the reason."""
    neighbours, owner, file = _neighbours_in(cluster), rendered.owner, source_file_of(rendered)
    taken = {"", *(namespace for _, namespace in neighbours.named[rendered.kind, rendered.name])}
    users = [it for it in mentions_of(rendered, cluster) if it.namespace not in taken and "$" not in it.namespace]
    if users := [each for each in users if each.by.owner is owner] or users:
        namespace = Counter(each.namespace for each in users).most_common(1)[0][0]
        user = next(each.by for each in users if each.namespace == namespace)
        return namespace, msg("{} expects it in {}", user.title, namespace)
    siblings = neighbours.counts[owner, "all", ""]
    hints = [
        (neighbours.selected_by(rendered), msg("the pods that it selects")),
        (neighbours.used_by(rendered), msg("the objects that it refers to")),
        (neighbours.counts[owner, "file", file], msg("the other objects in its file")),
        (neighbours.counts[owner, "directory", parent(file)], msg("the objects beside it")),
        (siblings if len(siblings) == 1 else Counter(), msg("the other objects of its Kustomization")),
    ]
    for namespaces, who in hints:
        ranked = namespaces.most_common(2)
        if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]):
            return ranked[0][0], msg("{} are in {}", who, ranked[0][0])
    accounts = [each for each in mentions_by(rendered) if each.kind == "ServiceAccount" and each.field[0] == "subjects"]
    if len(subjects := {each.namespace for each in accounts} - {""}) == 1:
        return min(subjects), msg("its subjects are in {}", min(subjects))
    return "default", msg("nothing shows where it belongs; kubectl would put it in {}", "default")


RULE = Rule(
    "missing-namespace",
    msg(
        "Unlike kubectl, Flux does not pick a default namespace, and one such object stops all that is applied with it."
    ),
    invalid=check,
)
