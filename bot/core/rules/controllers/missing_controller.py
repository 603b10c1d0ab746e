"""An object needs a part of Flux that the cluster does not run: a controller, or a shard of one.

The components are those of the FluxInstance, or else the Deployments of a `gotk-components.yaml` that Flux applies. In
the second case it is a warning, since `flux install` can add one by hand. A component that the FluxInstance misspells,
or that its version of Flux lacks, is reported at the FluxInstance.

Where Flux is sharded, the label of an object must name a shard. A HelmChart must be in the shard of its source, and an
ImagePolicy in that of its ImageRepository, since their controllers see only their own shard. A Kustomization or a
HelmRelease in another shard than its source is a warning: it works, but the operator's manual asks for one shard. The
facts come from the source of the controllers and of the operator.

Bad:

    # apps/flux.yaml
    apiVersion: fluxcd.controlplane.io/v1
    kind: FluxInstance
    metadata: {name: flux, namespace: flux-system}
    spec:
      distribution: {version: 2.x, registry: ghcr.io/fluxcd}
      components: [source-controller, kustomize-controller]

    # apps/image.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImageRepository  # <- error, fixable
    metadata: {name: web, namespace: flux-system}
    spec: {interval: 5m, image: registry.example.com/web}

Good:

    @@ apps/flux.yaml
    -  components: [source-controller, kustomize-controller]
    +  components: [source-controller, kustomize-controller, image-reflector-controller]
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import append_entries, append_item, field_fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.instance import CONTROLLERS, components_of
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference, shown
from bot.core.flux.versions import manager_of
from bot.core.kube.selectors import is_known
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import FLUX_IMAGES, controller_of, is_suspended
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.key import ObjectKey
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.rules.shared.installed import doubt_about_flux, installers, shard_label, shard_of
from bot.core.source.values import Field, has, holds_unknown, list_at, mapping_at, value_at
from bot.core.suggest import closest, nearest

_ESSENTIAL = {"source-controller", "kustomize-controller"}
"""Without these, the Deployments in Git are not all of Flux."""
_SHARDED = ("source-controller", "kustomize-controller", "helm-controller")
_SHARDED_BY_NEWER_OPERATORS = ("image-reflector-controller", "image-automation-controller")
_SELECTOR = "watch-label-selector"
_BY_HAND = msg("this is fine if it was installed outside Git")
_SPLIT = msg("deployments will stop whenever either shard is down")
_LABELS: Field = ("metadata", "labels")
_CHART: Field = ("spec", "chart")
# By kind: the labels that choose a shard, the reference, its target's group, and whether different shards fail.
_SAME_SHARD_REFERENCES: dict[str, tuple[tuple[Field, Field, str, bool], ...]] = {
    "Kustomization": ((_LABELS, ("spec", "sourceRef"), FLUX_SOURCES, False),),
    "HelmRelease": (
        ((*_CHART, *_LABELS), (*_CHART, "spec", "sourceRef"), FLUX_SOURCES, True),
        (_LABELS, ("spec", "chartRef"), FLUX_SOURCES, False),
    ),
    "HelmChart": ((_LABELS, ("spec", "sourceRef"), FLUX_SOURCES, True),),
    "ImagePolicy": ((_LABELS, ("spec", "imageRepositoryRef"), FLUX_IMAGES, True),),
}


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    installation = cluster.installation
    installed = components_of(installation.instance) if installation.instance else list(installation.flags)
    if not all(map(is_known, installed)) or not (installation.instance or set(installed) >= _ESSENTIAL):
        return
    if not isinstance(installation.instance.get("components", []), list):
        return
    if refused := list(_refused_components(cluster, fleet)):
        yield from refused
        return
    sharded = [each for each in (*_SHARDED, *_SHARDED_BY_NEWER_OPERATORS) if _ignores_sharded_objects(each, cluster)]
    shards = _shards(cluster) if sharded else []
    for objects in _by_controller(cluster, set(installed) - set(sharded)):
        if controller_of(objects[0]) not in installed:
            yield from _not_installed(objects, cluster, fleet)
        elif all(map(is_known, shards)):
            yield from (finding for each in objects for finding in _in_wrong_shard(each, shards, cluster, fleet))


def _refused_components(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    if not (declared := cluster.installation.declared):
        return
    holder, runs = declared.holder, cluster.installation.releases.flux
    for position, name in enumerate(list_at(declared.spec, "components")):
        field, meant = (*declared.field, "components", position), None
        if name == "source-watcher" and runs.is_before((2, 7)):
            message = msg("{} came with Flux 2.7, and {}", name, runs.remark)
        elif name not in CONTROLLERS and (meant := _component_like(name)):
            message = msg("Flux has no component {}", name)
        else:
            continue
        yield Finding(
            Consequence.NOT_READY,
            message,
            at_field(holder, field, fleet),
            holder.owner,
            holder.id,
            name,
            outcome=msg("the Flux Operator will stop installing and updating Flux"),
            help=msg("write {}", meant) if meant else msg("upgrade Flux first, or remove {}", name),
            fixes=partial(field_fix, holder, field, meant, fleet) if meant else (),
        ).doubted(doubt_about_flux(cluster))


def _component_like(name: str) -> str | None:
    """The component that `name` misspells. None if none is near, since a later Flux may have added the name."""
    known = {each.removesuffix("-controller"): each for each in CONTROLLERS}
    return known.get(closest(name.removesuffix("-controller"), known, 0.8) or "") or closest(name, CONTROLLERS, 0.9)


def _ignores_sharded_objects(controller: str, cluster: Cluster) -> bool:
    """Whether the main controller ignores every object that has a shard's label."""
    installation, ignoring = cluster.installation, f"!{shard_label(cluster)}"
    sharding = installation.instance.get("sharding")
    by_default = ignoring if list_at(sharding, "shards") and not holds_unknown(sharding) else ""
    return installation.flags.get(controller, {}).get(_SELECTOR, by_default) == ignoring


def _shards(cluster: Cluster) -> list[str]:
    """The shards that the FluxInstance lists, and those in the label selector of a controller's Deployment."""
    selector = rf"{re.escape(shard_label(cluster))} *(?:==?|in *\()([^)]+)"
    deployments = inventory_of(cluster).of_kind("apps", "Deployment")
    arguments = (shown(argument) for each in deployments for argument in list_at(manager_of(each.data), "args"))
    selected = (name.strip() for each in arguments for names in re.findall(selector, each) for name in names.split(","))
    return sorted({*map(shown, list_at(cluster.installation.instance, "sharding", "shards")), *selected})


def _by_controller(cluster: Cluster, left_out: set[str]) -> list[list[Object]]:
    found: dict[str, list[Object]] = {}
    for objects in inventory_of(cluster).by_kind.values():
        sample = next((each for each in objects if each.group.endswith(".fluxcd.io")), None)
        if sample and (controller := controller_of(sample)) and controller not in left_out:
            ours = (each for each in objects if each.group == sample.group and is_applied_here(each))
            found.setdefault(controller, []).extend(ours)
    return list(filter(None, found.values()))


def _not_installed(users: list[Object], cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    first = min(users, key=lambda each: (each.owner.is_suspended, isinstance(each, ChartObject)))
    controller, inventory, is_operated = controller_of(first), inventory_of(cluster), cluster.installation.instance
    if any(controller in each.name for each in inventory.of_kind("apps", "Deployment")):
        return
    unseen = (each.holder.name for each in inventory.unseen.parts)
    if any(controller in name or (name in ("flux", "flux2") and not is_operated) for name in unseen):
        return
    if fleet.settings.stated_for(cluster.name).is_external("Deployment", cluster.root.entry.namespace, controller):
        return
    others = [each.title for each in users if each is not first]
    yield Finding(
        Consequence.FAILURE,
        msg("{} needs {}, which this cluster's Flux does not include", first.title, controller),
        at_field(first, ("kind",), fleet),
        first.owner,
        controller,
        flux_says=f'{first.reference} dry-run failed: no matches for kind "{first.kind}" '
        f'in version "{first.api_version}"',
        notes=(msg("also needed by {}", listing(others)),) if others else (),
        help=msg("add {} to the FluxInstance's {}", controller, "components")
        if is_operated
        else msg("have whoever runs Flux bootstrap it again, with {} as an extra component", controller),
        fixes=partial(_add_component, controller, cluster, fleet),
        suspended_by=installers(cluster),
    ).doubted(doubt_about_flux(cluster) if is_operated else _BY_HAND, _doubt_from_chart(first))


def _doubt_from_chart(user: Object) -> Message | None:
    return msg("its chart may leave it out where the kind is not served") if isinstance(user, ChartObject) else None


def _add_component(controller: str, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    if not (declared := cluster.installation.declared):
        return ()
    if is_listed := "components" in declared.spec:
        place = fleet.locate.written(declared.holder, (*declared.field, "components"))
    else:
        place = fleet.locate.written(declared.holder, declared.field)
    all_components = {"components": [*components_of(declared.spec), controller]}
    if not place:
        return ()
    edit = append_item(place, controller) if is_listed else append_entries(place, all_components)
    return fix_of(msg("install {}", controller), edit, changes=[declared.holder])


def _in_wrong_shard(rendered: Object, shards: list[str], cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    label, shard, controller = shard_label(cluster), shard_of(rendered, cluster), controller_of(rendered)
    if rendered.kind == "ExternalArtifact" or is_suspended(rendered):
        return
    doubts = doubt_about_flux(cluster), None if controller in _SHARDED else msg("older operators shard no image kinds")
    finding = partial(Finding, owner=rendered.owner, subject=rendered.id, suspended_by=installers(cluster))
    if isinstance(shard, str) and is_known(shard) and shard not in shards:
        field, near = (*_LABELS, label), nearest(shard, shards)
        yield finding(
            Consequence.NOT_READY,
            msg("{} is in the shard {}, which this cluster does not have", rendered.title, shard),
            at_field(rendered, field, fleet),
            field=label,
            outcome=msg("no controller will act on {}", rendered.title),
            notes=(msg("its shards are {}", listing(shards)),),
            help=msg("name one of those shards, or remove the label"),
            fixes=partial(field_fix, rendered, field, near[0], fleet) if len(near) == 1 else (),
            merge_key=shard,
        ).doubted(*doubts, None if cluster.installation.instance else _BY_HAND)
        return
    for labels, ref, group, is_needed in _SAME_SHARD_REFERENCES.get(rendered.kind, ()):
        named = Reference.read(value_at(rendered.data, *ref), rendered.namespace)
        target = inventory_of(cluster).key_for(group, named.kind or "ImageRepository", *named[1:])
        ours, theirs = mapping_at(rendered.data, *labels).get(label, ""), _shard_at(target, cluster)
        if ours != theirs and all(each in ("", *shards) for each in (ours, theirs)):
            user = rendered.title if labels == _LABELS else msg("the chart of {}", rendered.title)
            yield finding(
                Consequence.NOT_READY if is_needed else Consequence.MISTAKE,
                msg("{} and {} are in different shards", user, str(target)),
                at_field(rendered, (*labels, label) if has(rendered.data, (*labels, label)) else (*ref, "name"), fleet),
                field=str(target),
                outcome=msg("{} will never become ready", rendered.title) if is_needed else _SPLIT,
                flux_says=f'{target.kind}.{group} "{target.name}" not found' if is_needed else "",
                notes=() if is_needed else (msg("the Flux Operator's manual asks for both to be in one"),),
                help=msg("give both the same label {}", label),
            ).doubted(*doubts)


def _shard_at(key: ObjectKey, cluster: Cluster) -> object:
    """The shard of the object with this key: empty for the main controller, and None if it is not known."""
    if key.kind != "ExternalArtifact" and (found := inventory_of(cluster).get(key)):
        return shard_of(found, cluster) or ""
    made = cluster.installation.operated
    if made and made.is_exact and cluster.installation.instance.get("sync") and key[2:] == cluster.root.source:
        source = next((each for each in made.root if each.get("kind") == key.kind), None)
        return mapping_at(source, *_LABELS).get(shard_label(cluster), "")
    return None


RULE = Rule(
    "missing-controller", msg("A Flux object does nothing without the controller that reads it."), cluster=check
)
