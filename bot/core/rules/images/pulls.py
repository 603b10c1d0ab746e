"""What the rules about container images share: the text to blame, its repair, and the reasons for doubt."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.artifact.source_spec import looks_fixed, segments_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import VALUES, ChartObject, is_helm_release
from bot.core.flux.objects import Object
from bot.core.flux.trace.origin import locate_value
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.images import ImageUse, Pull, images_by_name
from bot.core.model.inventory import inventory_of
from bot.core.model.mutations import IMAGE_REWRITERS
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.source import round_trip
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.scalars import as_text
from bot.core.source.text import Span
from bot.core.source.values import Field, Unknown, leaves, nodes, value_at
from bot.core.source.yaml_edits import replace_within

_POLICIES = ("MutatingAdmissionPolicy", "MutatingPolicy", "NamespacedMutatingPolicy", "Assign", "AssignImage")
_KYVERNO = ("ClusterPolicy", "Policy")
_REDIRECTS = ("ImageConfig", "ImageContentSourcePolicy", "ImageDigestMirrorSet", "ImageTagMirrorSet")
_KEY_OF_VERSION = r"(?i)image|tag|version|digest|sha"
_KEY_THAT_DECIDES = r"(?i)(en|dis)able|create|install|mode|kind|type|replica|image|tag\b|version|registry|security"
_RECIPE = r"Dockerfile|Containerfile|\.ko\.ya?ml|\.goreleaser\.|skaffold\.|docker-bake\."


def image_finding(
    use: ImageUse, cluster: Cluster, message: Message, place: Callable[[], Span], mutated: str = "image", **details: Any
) -> Finding:
    """The holder will not run. One line may name the image for many objects, and is then one finding.

    `mutated` is the field by which a policy could cure it.
    """
    holder = use.holder
    outcome = msg("{} will never start", use.title)
    found = Finding(Consequence.NOT_READY, message, place, holder.owner, holder.id, use.key, outcome=outcome)
    return replace(found, merge_key=use.text, group_key=use.text, **details).doubted(*_doubts(use, cluster, mutated))


def pull_finding(pull: Pull, message: Message, **details: Any) -> Finding:
    """It stands at the image's version."""
    unseen = pull.unseen_because and msg("the fault may be old, since {}", pull.unseen_because)
    found = image_finding(pull.use, pull.change.after.cluster, message, lambda: span_of_pull(pull), **details)
    return found.doubted(unseen)


def span_of_pull(pull: Pull) -> Span:
    use = pull.use
    place = place_of(pull) if use.name else pull.change.after.fleet.locate.field(use.holder, use.field)
    return span_of(place, use.holder)


def _doubts(use: ImageUse, cluster: Cluster, mutated: str) -> Iterator[Message]:
    holder = use.holder
    if value_at(holder.data, "spec", "replicas") == 0:
        yield msg("{} has no replicas for now", holder.title)
    if holder.kind == "DaemonSet" and use.system != "linux":
        yield msg("the cluster may have no node that runs {}", use.system)
    if isinstance(holder, ChartObject) and _may_differ(holder):
        yield msg("its template depends on what only the cluster knows")
    if not use.is_surely_pulled:
        yield msg("this matters only if the operator of {} pulls it", holder.kind)
    if mutator := _mutators(cluster).get(mutated):
        yield msg("{} may give the pod another {}", mutator.title, mutated)


def _may_differ(holder: ChartObject) -> bool:
    """Most templates reach a `lookup` or an unknown value for a password or a host name, which decides no image."""
    if holder.asks_cluster and holder.kind in ("Job", "Pod"):  # it may run only where something is still missing
        return True
    unknown = (path for path, value in leaves(holder.values.data) if isinstance(value, Unknown))
    return holder.may_test_unknowns and any(re.search(_KEY_THAT_DECIDES, str(path[-2:])) for path in unknown)


def sets_user(cluster: Cluster) -> Object | None:
    """What may give a pod a `runAsUser`, as a policy or OpenShift does."""
    return _mutators(cluster).get("runAsUser")


@once_for_each
def _mutators(cluster: Cluster) -> dict[str, Object]:
    """By the field of a pod that each may set."""
    found: dict[str, Object] = {}
    for each in inventory_of(cluster).objects:
        if each.kind in (*_POLICIES, *_KYVERNO) and re.search(r"(?i)\b(pod|deployment)s?\b", str(each.data)):
            spec = each.data.get("spec")
            parts = [it for field, it in nodes(spec) if field[-1] == "mutate"] if each.kind in _KYVERNO else [spec]
            found |= dict.fromkeys(re.findall(r"\b(image|runAsUser)\b(?!\)')", str(parts)), each)
        is_program = is_helm_release(each) or each.kind == "MutatingWebhookConfiguration"
        if each.kind in _REDIRECTS or (is_program and re.search(IMAGE_REWRITERS, each.name)):
            found["image"] = each
        if each.group.endswith(".openshift.io"):
            found["runAsUser"] = each
    return found


def may_be_published(pull: Pull) -> bool:
    """Whether a merge here may push to the image's repository."""
    if pull.name.repository.startswith("docker.io/library/"):
        return False
    ours, path = list(map(segments_of, pull.our_urls)), pull.name.path.split("/")
    built, builds_itself = _built_here(pull.change.after.fleet)
    if path[-1] in built or any({it[0], it[-1]} & {*path} for it in ours):
        return True
    may_be_our_registry = not ours or getattr(pull.found, "needed_credentials", False)
    is_named_alike = any(it[-1] in path[-1] for it in ours) or not built.isdisjoint(re.split("[-_.]", path[-1]))
    return sum((may_be_our_registry, builds_itself, is_named_alike)) >= 2


def may_be_rebuilt(pull: Pull) -> Message | None:
    is_moving = not pull.name.digest and not looks_fixed(pull.name.tag) and may_be_published(pull)
    return msg("the tag may be pushed again once this is merged") if is_moving else None


@once_for_each
def _built_here(fleet: Fleet) -> tuple[set[str], bool]:
    """The names in the paths of the Dockerfiles and their like, and whether one is for the repository as a whole."""
    recipes = [name.lower() for name in fleet.tree.files if re.search(_RECIPE, name)]
    names = {word for name in recipes for word in re.split("[/.]", name)}
    return names, any(name.rpartition("/")[0] in ("", "build", "docker") for name in recipes)


def place_of(pull: Pull) -> Location | None:
    """Of the tag or the digest. Where a chart supplies that, of the chart's version if the change moves it."""
    use, change = pull.use, pull.change
    fleet, earlier = change.after.fleet, pull.earlier.holder if pull.earlier else None
    is_moved = pull.earlier is not None and getattr(pull.earlier.name, "version", None) == pull.name.version
    # With the same version as before, it is the repository that the change has touched.
    part = pull.name.path.removeprefix("library/") if is_moved else pull.name.version
    if not isinstance(use.holder, ChartObject):
        return locate_part(use, part, fleet)
    release = change.after.releases[use.holder.maker]
    before = change.earlier_release(release)
    chart = [file for name, file in release.files.items() if name == "Chart.yaml"]
    own = [file for file in (*release.default_files[::-1], *chart) if not (file.derived or file.is_external)]
    written = (root.find(*path) for file in own for root in roots_of(file) for path in _paths(to_data(root.node), part))
    if place := _in_values(use, part, fleet, earlier) or next(filter(None, written), None):
        return place
    is_bump = before is not None and before.choice != release.choice and not own
    return fleet.locate.field(*release.wanted.pin) if is_bump else fleet.locate.field(use.holder, use.field)


def locate_part(use: ImageUse, part: str, fleet: Fleet) -> Location | None:
    """An image's name may be joined from several texts. This finds the one that gives `part`."""
    in_values = _in_values(use, part, fleet, None) if isinstance(use.holder, ChartObject) else None
    return in_values or fleet.locate.field(use.holder, use.field, lambda text: _gives(text, part))


def _in_values(use: ImageUse, part: str, fleet: Fleet, earlier: Object | None) -> Location | None:
    """Of several values with that text, the one beside the image's other parts, and then one that the change edits."""
    holder = use.holder
    assert isinstance(holder, ChartObject)
    renderers = ("spec", "postRenderers")
    for path in _paths(value_at(holder.maker.data, *renderers), part):
        return fleet.locate.field(holder.maker, (*renderers, *path))
    data, before = holder.values.data, earlier.values.data if isinstance(earlier, ChartObject) else {}
    paths = _paths(data, part)
    traced = (holder.trace(use.field) or ())[len(VALUES) :] if paths[1:] else ()

    def rank(path: Field) -> tuple[int, bool]:
        shared = takewhile(lambda steps: steps[0] == steps[1], zip(path, traced, strict=False))
        return len(list(shared)), value_at(before, *path) != value_at(data, *path)

    return locate_value(fleet.locate, holder.values, max(paths, key=rank), follows_variables=True) if paths else None


def _paths(data: Any, part: str) -> list[Field]:
    scalars = ((path, value) for path, value in leaves(data) if isinstance(value, str | int | float))
    found = [(path, as_text(value)) for path, value in scalars if re.search(_KEY_OF_VERSION, str(path[-2:]))]
    whole = [path for path, text in found if _gives(text, part) and part in text]
    return whole or [path for path, text in found if _gives(text, part) and len(text) > 2]


def _gives(text: str, part: str) -> bool:
    """It is a piece of the part, or holds it between the separators of an image's name."""
    return bool(text) and (text in part or re.search(rf"(^|[:@/]){re.escape(part)}([:@]|$)", text) is not None)


def rewriting_fix(pull: Pull, meant: str, *, safe: bool = False) -> tuple[Fix, ...]:
    """Writes `meant` in place of the tag, or of the digest if there is one."""
    after, written = pull.change.after, pull.name.version
    if not (place := place_of(pull)) or not place.scalar or place.file.derived:
        return ()
    text, scalar, edit = place.scalar.text, place.scalar, None
    start, found, end = written.partition(text) if text else ("", "", "")
    is_number = text == meant  # as when YAML reads 2.10 as 2.1
    if is_number or (found and meant.startswith(start) and meant.endswith(end)):
        new = meant if is_number else meant.removeprefix(start).removesuffix(end)
        bare = Edit(place.file.path, scalar.start, scalar.end, round_trip.scalar(new))
        is_bare = place.file.text.chars[scalar.start : scalar.end] == text
        edit = bare if is_bare else replace_within(place.file, scalar, text, new)
    elif not found and _gives(text, written):
        edit = replace_within(place.file, scalar, written, meant)
    holders = {each.holder for each in images_by_name(after).get(pull.name, ())}
    made = {maker for each in holders for maker in (each, *each.made_from())}
    # The text may stand in an ancestor's patch or variable, or in an object that holds variables.
    owners = {owner for each in made for owner in each.owner.lineage()}
    made |= {each.declaration for each in owners if isinstance(each.declaration, Object)}
    made |= {variable.holder for each in owners for variable in each.variables.values() if variable.holder}
    generated = (FieldEditor(each, after.cluster, after.fleet) for each in made if each.printed.generated_in)
    changes = made.union(*(each.changed_with_it() for each in generated))
    return fix_of(msg("write {}", meant), edit, safe=safe, changes=changes)
