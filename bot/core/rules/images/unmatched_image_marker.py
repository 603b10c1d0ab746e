"""An `$imagepolicy` comment asks Flux to keep an image up to date, and Flux will ignore it or write the wrong thing.

The marker is misspelt, stands above its value or inside a block of text such as an inline patch, names no ImagePolicy,
or asks for the whole image where only a tag belongs. Or no ImageUpdateAutomation serves it: each takes only the
policies of its own namespace that its selector matches, and only the files below its `update.path`. Any cluster of the
repository may serve a marker. If the repository has no policy or no automation, preflux assumes that they are kept
elsewhere. The facts come from the source of image-automation-controller.

Bad:

    # apps/policy.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImageRepository
    metadata: {name: shop, namespace: default}
    spec: {interval: 5m, image: registry.example.com/shop}
    ---
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImagePolicy
    metadata: {name: shop, namespace: default}
    spec: {imageRepositoryRef: {name: shop}, policy: {semver: {range: 1.x}}}

    # apps/shop.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: shop, namespace: default}
    spec:
      containers:
        - name: shop
          image: registry.example.com/shop:1.0.0 # {"$imagepolicy": "default:shpo"}  # <- warning, fixable

Good:

    @@ apps/shop.yaml
    -      image: registry.example.com/shop:1.0.0 # {"$imagepolicy": "default:shpo"}
    +      image: registry.example.com/shop:1.0.0 # {"$imagepolicy": "default:shop"}
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.selectors import selects
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import changes
from bot.core.model.flux_objects import FLUX_IMAGES
from bot.core.model.inventory import Likelihood, inventory_of
from bot.core.model.key import LOCAL, ObjectKey
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.images.automation import UPDATE_PATH, automations_of, updated_directory
from bot.core.rules.images.markers import PARTS, Marker, is_within_text, markers_in
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.tree import YAML_SUFFIXES, File, Tree, ancestors, is_within
from bot.core.source.values import Field, mapping_at, value_at
from bot.core.suggest import Speller, closest

_NEVER = msg("Flux will silently never update this value")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """Looks at other clusters only for a marker that this cluster does not serve."""
    if not _has_automation(cluster):
        return
    for file in cluster.files.values():
        for marker in markers_in(file):
            finding = _malformed(marker, file)
            if not finding and not _is_served(marker, cluster, fleet.tree):
                finding = _unserved(marker, fleet, cluster)
            if finding:
                readers = (each for each in cluster.kustomizations if each.built)
                owner = next(each for each in readers if each.built and file.path in each.built.layout.files)
                yield replace(finding, owner=finding.owner or owner)


def check_change(head: Fleet, base: Fleet) -> Iterator[Finding]:
    """Checks changed markers in clusters with no automation, since one cluster often runs the automation for all."""
    paths = grouped(dict.fromkeys([*_new_markers(head, base), *_orphans(head, base)]), lambda each: each.span.path)
    with_policies = cache(partial(_clusters_with_policies, head))
    for path, markers in paths.items():
        for marker in () if any(map(_has_automation, head.clusters_reading(path))) else markers:
            finding = _malformed(marker, head.tree.files[path])
            if not finding and with_policies() and not any(_is_served(marker, it, head.tree) for it in with_policies()):
                finding = _unserved(marker, head)
            if finding:
                yield finding


def _new_markers(head: Fleet, base: Fleet) -> Iterator[Marker]:
    """The markers that the change adds. A new tag beside an old marker does not count."""
    for path in head.tree.changed_since(base.tree, YAML_SUFFIXES):
        if markers := markers_in(head.tree.files[path]) if path in head.files_read else []:
            old = base.tree.files.get(path)
            known = {each.setter for each in markers_in(old)} if old else set()
            yield from (each for each in markers if each.setter not in known)


def _orphans(head: Fleet, base: Fleet) -> Iterator[Marker]:
    """The markers whose policy the change removes or renames."""
    removed = (each for change in changes(head, base) for each in change.only_in_base)
    if policies := {(each.namespace, each.name) for each in removed if each.kind == "ImagePolicy"}:
        files = (file for file in head.tree.yaml_files() if file.path in head.files_read)
        yield from (each for file in files for each in markers_in(file) if each.policy in policies)


def _clusters_with_policies(fleet: Fleet) -> set[Cluster]:
    """Searches the text of files, which saves walking the clusters that have no ImagePolicy."""
    files = (file for file in fleet.tree.yaml_files() if b"imageRepositoryRef" in file.blob.data)
    paths = (file.path for file in files if b"CustomResourceDefinition" not in file.blob.data)
    return {cluster for path in paths for cluster in fleet.clusters_reading(path)}


def _has_automation(cluster: Cluster) -> bool:
    return bool(automations_of(cluster) or inventory_of(cluster).of_kind(FLUX_IMAGES, "ImagePolicy"))


def _warning(marker: Marker, message: Message, meant: str | None = None, outcome: Message = _NEVER) -> Finding:
    fixes = partial(_rewritten, marker, meant) if meant else ()
    advice = msg("write {}", meant) if meant else msg("correct the marker, or remove it")
    found = Finding(Consequence.MISTAKE, message, marker.span, field=marker.setter, outcome=outcome)
    return replace(found, help=advice, fixes=fixes)


def _rewritten(marker: Marker, setter: str) -> tuple[Fix, ...]:
    span = marker.span
    return fix_of(msg("write {}", setter), Edit(span.path, span.start, span.end, f'# {{"$imagepolicy": "{setter}"}}'))


def _malformed(marker: Marker, file: File) -> Finding | None:
    policy = ":".join(marker.policy)
    if is_within_text(marker, file):
        finding = _warning(marker, msg("this marker is inside a block of text, where it is not a comment"))
        return replace(finding, help=msg("move the value to a file of its own, such as a patch with a {}", "path"))
    if not (marker.key or marker.value):
        finding = _warning(marker, msg("this marker stands on a line of its own"))
        return replace(finding, help=msg("move it to the end of the line with the value"))
    if not marker.setter:
        finding = _warning(marker, msg("this marker is not JSON, misspells its key, or has something after it"))
        return replace(finding, help=msg("write only {}", '# {"$imagepolicy": "NAMESPACE:NAME"}'))
    if marker.part not in PARTS:
        part = closest(marker.part, PARTS[1:], 0.6)
        message = msg("a marker may end in {}, but not in {}", listing(PARTS[1:]), marker.part)
        return _warning(marker, message, part and f"{policy}:{part}")
    has_name = "/" in marker.value
    if not marker.part and marker.policy[1] not in PARTS and marker.key in ("tag", "newTag") and not has_name:
        outcome = msg("Flux will write the image's name there too, and the pods will fail to pull the result")
        return _warning(marker, msg("this marker asks for a whole image in place of a tag"), f"{policy}:tag", outcome)
    if marker.part == "tag" and has_name and ":" in marker.value.rpartition("/")[2]:
        outcome = msg("Flux will drop the image's name, and the pods will fail to pull the result")
        return _warning(marker, msg("this marker asks for a tag in place of a whole image"), policy, outcome)
    return None


def _key(marker: Marker) -> ObjectKey:
    return ObjectKey(LOCAL, FLUX_IMAGES, "ImagePolicy", *marker.policy)


@once_for_each
def _automations_by_namespace(cluster: Cluster) -> dict[str, list[tuple[Object, str | None]]]:
    """Each automation with its directory."""
    found = ((each, updated_directory(each, cluster)) for each in automations_of(cluster))
    return grouped(found, lambda each: each[0].namespace)


@once_for_each
def _markers_by_policy(cluster: Cluster) -> dict[tuple[str, str], list[Marker]]:
    return grouped((each for file in cluster.files.values() for each in markers_in(file)), lambda each: each.policy)


@once_for_each
def _marked_paths(cluster: Cluster) -> set[str]:
    """The files that have a marker, and the directories above them."""
    paths = {each.span.path for markers in _markers_by_policy(cluster).values() for each in markers}
    return {each for path in paths for each in (path, *ancestors(path))}


def _automations_for(policy: Object, cluster: Cluster) -> list[tuple[Object, str | None]]:
    labels = mapping_at(policy.data, "metadata", "labels")
    return [
        (automation, directory)
        for automation, directory in _automations_by_namespace(cluster).get(policy.namespace, ())
        if selects(value_at(automation.data, "spec", "policySelector") or {}, labels) is not False
    ]


def _is_served(marker: Marker, cluster: Cluster, tree: Tree) -> bool:
    """Whether an automation may update the marker's value. `invalid-image-automation` reports an absent directory."""
    inventory = inventory_of(cluster)
    if (policy := inventory.get(_key(marker))) is None:
        return inventory.look_up(_key(marker), tree).likelihood >= Likelihood.PRESUMED
    directories = [directory for _, directory in _automations_for(policy, cluster)]
    if any(each is None or is_within(marker.span.path, each) for each in directories):
        return True
    automations = automations_of(cluster)
    is_unknown = not automations or any(each.in_doubt or "$" in each.namespace for each in automations)
    return is_unknown or any(each and each not in tree.files and not tree.is_directory(each) for each in directories)


@once_for_each
def _served_policies(cluster: Cluster, tree: Tree) -> set[tuple[str, str]]:
    return {
        policy
        for policy, markers in _markers_by_policy(cluster).items()
        if any(_is_served(it, cluster, tree) for it in markers)
    }


def _unserved(marker: Marker, fleet: Fleet, reader: Cluster | None = None) -> Finding | None:
    clusters = [each for each in fleet.clusters if _has_automation(each)]
    if any(_is_served(marker, each, fleet.tree) for each in clusters):
        return None
    for cluster in filter(None, (reader, *clusters)):
        if policy := inventory_of(cluster).get(_key(marker)):
            return _not_updated(marker, policy, cluster, fleet, is_reader=cluster is reader)
    return _without_policy(marker, clusters, fleet)


def _not_updated(marker: Marker, policy: Object, cluster: Cluster, fleet: Fleet, *, is_reader: bool) -> Finding | None:
    # A `:name` marker is not reported: the name never changes, and the marker of the tag gets the finding.
    if marker.part == "name" or inventory_of(cluster).unseen.is_partial or cluster.failures:
        return None
    if automations := _automations_for(policy, cluster):
        # If an overlay has a served marker for the same policy, the value in its base is only a default.
        if marker.policy in _served_policies(cluster, fleet.tree):
            return None
        automation, path = automations[0][0], str(automations[0][1])
        advice = msg("widen the {} of {}, or move the file into it", "update.path", automation.title)
        if is_reader and len(automations) == 1 and path not in _marked_paths(cluster):
            message = msg("{} updates {}, and the markers of this cluster lie outside it", automation.title, path)
            return replace(_warning_at(automation, UPDATE_PATH, message, marker, fleet), help=advice)
        message = msg("this marker lies outside {}, which {} updates", path, automation.title)
        return replace(_warning(marker, message), help=advice)
    if beside := _automations_by_namespace(cluster).get(policy.namespace):
        message = msg("the {} of {} leaves out {}", "policySelector", beside[0][0].title, policy.title)
        return replace(_warning(marker, message), help=msg("give {} the labels that it selects", policy.title))
    message = msg("{} is in the namespace {}, which has no ImageUpdateAutomation", policy.title, policy.namespace)
    namespaces = listing(_automations_by_namespace(cluster))
    advice = msg("move {} to a namespace that has one: {}", policy.title, namespaces)
    if is_reader:
        return replace(_warning_at(policy, ("metadata", "namespace"), message, marker, fleet), help=advice)
    return replace(_warning(marker, message), help=advice)


def _warning_at(cause: Object, field: Field, message: Message, marker: Marker, fleet: Fleet) -> Finding:
    """One finding for all the markers that this field keeps from being updated."""
    place, outcome = at_field(cause, field, fleet), msg("Flux will never update {}", marker.span.path)
    return Finding(Consequence.MISTAKE, message, place, cause.owner, cause.id, outcome=outcome, merge_key=cause.id)


@once_for_each
def _speller(cluster: Cluster) -> Speller:
    return Speller({each.name for each in inventory_of(cluster).of_kind(FLUX_IMAGES, "ImagePolicy")})


def _without_policy(marker: Marker, clusters: Sequence[Cluster], fleet: Fleet) -> Finding | None:
    key = _key(marker)
    if not re.fullmatch(r"[A-Za-z0-9.:-]+", marker.setter):  # a template's placeholder
        return None
    # A marker such as `web:tag` has probably left out the namespace.
    name, part = (key.namespace, key.name) if key.name in PARTS else (key.name, marker.part)
    near = {each for cluster in clusters for each in inventory_of(cluster).named(key.kind, name)}
    if not near:
        typos = (key._replace(name=it) for cluster in clusters for it in _speller(cluster).mistyped_as(name))
        near = {each for each in typos if any(inventory_of(cluster).has(each) for cluster in clusters)}
    inventories = [inventory for inventory in map(inventory_of, clusters) if inventory.beside(key)]
    is_seen = inventories and all(
        each.look_up(key, fleet.tree).likelihood <= Likelihood.POSSIBLE for each in inventories
    )
    is_external = any(fleet.settings.stated_for(each.name).is_external(*key[2:]) for each in clusters)
    if is_external or not (near or is_seen):
        return None
    meant = sorted(":".join(filter(None, (each.namespace, each.name, part))) for each in near)
    message = msg("this marker names {}, and no cluster has such an ImagePolicy", marker.setter)
    # If the marker's namespace has policies, a policy of the same name elsewhere belongs to another environment.
    is_sure = len(meant) == 1 and (not inventories or min(near).namespace == key.namespace)
    finding = _warning(marker, message, meant[0] if is_sure else None)
    return finding.noted(msg("there is {}", listing(meant)) if meant else None)


RULE = Rule(
    "unmatched-image-marker",
    msg("Flux skips a marker that it cannot use, and reports no error."),
    cluster=check,
    fleet_change=check_change,
)
