"""One object is deployed twice to a cluster, by different Flux Kustomizations, HelmReleases or ResourceSets.

Flux reports nothing: they overwrite each other in turn, and the last to write may prune it. A release takes an object
over, unless `disableTakeOwnership` makes it fail; this is from helm-controller's source.

Identical copies are left alone if they are Namespaces or no owner can delete them. So is a copy marked
`ssa: IfNotPresent`, and a manifest that only adds fields to a chart's object. Objects that have the same owners are
reported together. So are all the objects that a parent Kustomization builds from its children's files.

Bad:

    # apps/proxy.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: proxy, namespace: default}  # <- warning
    data: {timeout: 30s}

    # clusters/prod/proxy.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: proxy, namespace: default}
    data: {timeout: 60s}

Good:

    @@ clusters/prod/proxy.yaml
    -metadata: {name: proxy, namespace: default}
    +metadata: {name: cluster-proxy, namespace: default}
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from operator import attrgetter

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import cluster_changes
from bot.core.model.inventory import inventory_of
from bot.core.model.side import holder_of, holder_title
from bot.core.rules.conflicts.claims import full_title, is_rewritten, may_differ, stored_release
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Data, holds_unknown, leaves, mapping_at, text_at, value_at

_REFUSED = "exists and cannot be imported into the current release: invalid ownership metadata"


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    def is_new(rivals: list[Object]) -> bool:
        before = cluster_changes(fleet, base)[cluster.name].before.cluster if base else cluster
        key = inventory_of(cluster).key(rivals[0])
        return len(inventory_of(before).copies(key)) < len(inventory_of(cluster).copies(key))

    conflicts = [(rivals, frozenset(map(_owner, rivals)), is_new(rivals)) for rivals in _conflicts(cluster)]
    overlapping_before = {owners for rivals, owners, new in conflicts if not new and _is_plain_overlap(rivals)}
    by_cause: dict[tuple[object, ...], list[list[Object]]] = defaultdict(list)
    for rivals, owners, new in conflicts:
        # What a change adds is reported at its own line, unless the parent was building the child's files before.
        if not (new and owners in overlapping_before and _is_plain_overlap(rivals)):
            by_cause[new, _differ(rivals), _parent_with_same_file(rivals) or owners].append(rivals)
    for group in by_cause.values():
        yield from _findings(group, fleet)


def _conflicts(cluster: Cluster) -> Iterator[list[Object]]:
    """The copies of each object that has several owners, one for each owner."""
    inventory = inventory_of(cluster)
    namesakes = grouped(inventory.objects, attrgetter("kind", "name")).values()
    suspects = (each for group in namesakes if len(group) > 1 for each in group)
    for copies in grouped(suspects, inventory.key).values():
        if len(copies) > 1 and _has_known_key(copies[0], cluster):
            by_owner = {_owner(each): each for each in copies if is_rewritten(each, cluster) and not may_differ(each)}
            rivals = list(by_owner.values())
            if len(rivals) > 1 and (_differ(rivals) or _may_be_pruned(rivals) or _is_refused(rivals)):
                yield rivals


def _owner(rendered: Object) -> str:
    """Two HelmReleases of one Helm release count as one owner, since `duplicate-release` reports them."""
    stored = stored_release(rendered.maker) if isinstance(rendered, ChartObject) else None
    return str(stored) if stored else holder_of(rendered)


def _parent_with_same_file(rivals: list[Object]) -> Kustomization | None:
    """The parent Kustomization, if the copies exist because it builds a file that its child builds too."""
    child, *others = sorted(rivals, key=lambda each: -len(list(each.owner.lineage())))
    is_one_file = len({source_file_of(each) for each in rivals}) == 1 and not isinstance(child, MadeObject)
    is_parent = len(others) == 1 and others[0].owner in list(child.owner.lineage())[1:]
    return others[0].owner if is_one_file and is_parent else None


def _is_plain_overlap(rivals: list[Object]) -> bool:
    """Whether a parent and its child build one file, and neither's patches or variables make the copies differ."""
    return bool(_parent_with_same_file(rivals)) and not _differ(rivals)


def _has_known_key(rendered: Object, cluster: Cluster) -> bool:
    namespace = inventory_of(cluster).key(rendered).namespace
    lacks_namespace = not namespace and cluster.catalog.scope(rendered.api_version, rendered.kind) is Scope.NAMESPACED
    return bool(text_at(rendered.data, "metadata", "name")) and "$" not in namespace and not lacks_namespace


def _differ(rivals: list[Object]) -> bool:
    """helm-controller is a field manager of its own, so it and a Kustomization fight only over fields that both set."""
    of_charts = [_chart_content(each) for each in rivals if isinstance(each, ChartObject)]
    of_others = [_own_content(each) for each in rivals if not isinstance(each, ChartObject)]
    if any(each != alike[0] for alike in (of_charts, of_others) for each in alike[1:]):
        return True
    pairs = (
        (value, value_at(of_charts[0], *field)) for each in of_others[:1] if of_charts for field, value in leaves(each)
    )
    return any(theirs is not None and ours != theirs and not holds_unknown([ours, theirs]) for ours, theirs in pairs)


def _chart_content(rendered: Object) -> Data:
    """A chart's labels and annotations mostly name its release."""
    return {key: value for key, value in rendered.data.items() if key not in ("apiVersion", "kind", "metadata")}


def _own_content(rendered: Object) -> Data:
    """The object without the labels and annotations of its owner's `commonMetadata`."""
    metadata = {
        place: {
            key: value
            for key, value in mapping_at(rendered.data, "metadata", place).items()
            if key not in mapping_at(rendered.owner.spec, "commonMetadata", place)
        }
        for place in ("labels", "annotations")
    }
    return rendered.data | {"metadata": metadata}


def _may_be_pruned(rivals: list[Object]) -> bool:
    def can_delete(rendered: Object) -> bool:
        if isinstance(rendered, ChartObject):
            return text_at(rendered.data, "metadata", "annotations", "helm.sh/resource-policy") != "keep"
        prunes = isinstance(rendered, MadeObject) or rendered.owner.spec.get("prune")
        return bool(prunes) and "disabled" not in rendered.switch("prune")

    manifests = [each for each in rivals if not isinstance(each, ChartObject)]
    of_chart = next((_chart_content(each) for each in rivals if isinstance(each, ChartObject)), {})
    is_addition = bool(manifests and of_chart) and all(_only_adds(each, of_chart) for each in manifests)
    # If a Kustomization and its parent both apply its own file, deleting that file removes it from both at once.
    applies_itself = len(rivals) == 2 and any(each.owner.declaration in rivals for each in rivals)
    if rivals[0].kind == "Namespace" or is_addition or (applies_itself and _is_plain_overlap(rivals)):
        return False
    return any(map(can_delete, manifests or rivals))


def _only_adds(manifest: Object, of_chart: Data) -> bool:
    return all(value_at(manifest.data, *field) is None for field, _ in leaves(of_chart))


def _is_refused(rivals: list[Object]) -> bool:
    """Whether the install that comes second fails, whichever that is."""
    switch = ("spec", "install", "disableTakeOwnership")
    return all(isinstance(each, ChartObject) and value_at(each.maker.data, *switch) is True for each in rivals)


def _effect(rivals: list[Object]) -> Message:
    if _is_refused(rivals):
        return msg("neither release may take it over, so the one that is installed second will fail")
    if not _differ(rivals):
        return msg("the copies are alike, but removing it from one owner can delete it")
    if any(isinstance(each, ChartObject) for each in rivals):
        return msg("the copies differ, so whichever is applied last will win")
    return msg("the copies differ, so they will keep overwriting each other")


def _findings(group: list[list[Object]], fleet: Fleet) -> Iterator[Finding]:
    rivals = min(group, key=lambda each: (not each[0].is_flux_kustomization, each[0].id))
    blamed = max(rivals, key=lambda it: (not isinstance(it, ChartObject), len(list(it.owner.lineage())), holder_of(it)))
    notes, is_refused, differ = list[Message](), _is_refused(rivals), _differ(rivals)
    if files := sorted({source_file_of(each) for each in rivals} - {source_file_of(blamed)}):
        notes.append(msg("it is also in {}", listing(files)))
    rest = [each[0] for each in group if each is not rivals]
    others = listing(each.title if each.namespace == blamed.namespace else full_title(each) for each in rest)
    advice = msg("remove it from all but one of them, or give the copies different names")
    if parent := _parent_with_same_file(rivals):
        advice = msg("stop Kustomization {} from including the files that its child Kustomizations apply", parent.id)
        notes += [msg("the same holds for {}", others)] if rest else []
    elif rest:
        notes.append(msg("they also share {}", others))
    place = cache(at_field(blamed.maker if isinstance(blamed, ChartObject) else blamed, ("metadata", "name"), fleet))
    owners = msg("Kustomizations {}", listing(sorted(each.owner.id for each in rivals)))
    if any(isinstance(each, MadeObject) for each in rivals):
        titles = (full_title(each.maker) if isinstance(each, MadeObject) else holder_title(each) for each in rivals)
        owners = listing(sorted(titles, key=str))
    # A parent that builds its children's files gets one finding for each child, not for each object, if they agree.
    is_plain = _is_plain_overlap(rivals)
    owners_below = (each.owner for copies in group for each in copies if each.owner is not parent)
    children = (each.declaration.id for each in owners_below if isinstance(each.declaration, Object))
    for subject in dict.fromkeys(children) if is_plain else (each[0].id for each in group):
        yield Finding(
            Consequence.MISTAKE,
            msg("{} is applied by {}", blamed.title, owners),
            place,
            blamed.owner,
            subject,
            "files" if is_plain else "",
            outcome=_effect(rivals),
            flux_says=_REFUSED if is_refused else "",
            notes=tuple(notes),
            help=advice,
            is_advice=not (is_refused or differ),
        )


RULE = Rule("two-owners", msg("Neither owner sees a conflict, so each overwrites the other."), cluster_with_base=check)
