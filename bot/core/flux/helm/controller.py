"""Renders the HelmReleases of a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.artifact.sources import Sources
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.chart.finder import Found, Shelf
from bot.core.flux.helm.chart.model import Chart
from bot.core.flux.helm.chart.wanted import Order
from bot.core.flux.helm.installer import Installer, Outcome, Piece, namespace_of
from bot.core.flux.helm.release import (
    FLUX_HELM,
    ChartFault,
    ChartObject,
    MissingChart,
    Release,
    RenderFailure,
    Setting,
    UnreadableValues,
    is_for_this_cluster,
)
from bot.core.flux.helm.rendering.target_cluster import Target
from bot.core.flux.helm.rendering.templater import Templater
from bot.core.flux.helm.values import Values, read_values, values_of
from bot.core.flux.installation import Installation
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference, shown
from bot.core.prose import Prose, say
from bot.core.remote.remote import Remote
from bot.core.render.runner import Runner
from bot.core.schemas.catalog import Catalog, Scope
from bot.core.source.values import Data, mapping_at, text_at, value_at
from bot.core.store import Store

_CRD = "CustomResourceDefinition"


class _Plan(Struct, frozen=True, eq=False):
    declaration: Object
    order: Order
    values: Values
    found: Found
    unreadable: tuple[UnreadableValues, ...]


class Helm:
    def __init__(self, runner: Runner, kustomize: Kustomize, remote: Remote, store: Store) -> None:
        self._templater = Templater(runner, store)
        self._shelf, self._installer = Shelf(remote), Installer(self._templater, kustomize)

    def releases(
        self, objects: Sequence[Object], sources: Sources, installation: Installation, pool: Executor
    ) -> tuple[Release, ...]:
        declarations = [each for each in objects if (each.group, each.kind) == (FLUX_HELM, "HelmRelease")]
        here = [each for each in objects if not each.owner.spec.get("kubeConfig")] if declarations else []
        known = {each.reference: each for each in here if each.group in ("", FLUX_SOURCES)}
        crds = [each.data for each in here if each.kind == _CRD]
        target = Target(installation, installation.kubernetes).with_crds(crds)
        plans = list(pool.map(lambda each: self._plan(each, known, sources, target), declarations))
        # A chart may ask whether a kind is served that another chart brings. Only those that do are rendered again.
        first = pool.map(lambda plan: self._outcome(plan, target), plans)
        crds += [
            crd
            for plan, outcome in zip(plans, first, strict=True)
            if is_for_this_cluster(plan.declaration)
            for crds_of_a_sort in _crds(plan.declaration, outcome)
            for crd in crds_of_a_sort
        ]
        whole, catalog = target.with_crds(crds), Catalog.stock().with_definitions(crds)
        return tuple(pool.map(lambda plan: _release(plan, self._outcome(plan, whole), catalog), plans))

    def _plan(self, declaration: Object, known: Mapping[Reference, Object], sources: Sources, target: Target) -> _Plan:
        order = Order.of(declaration, known)
        values = values_of(declaration, known)
        unreadable: tuple[UnreadableValues, ...] = ()
        if declaration.owner.spec.get("kubeConfig"):
            found = Found(say("it is applied to another cluster, whose sources are not known"))
        elif any(each and each.in_doubt for each in (declaration, order.holder, order.source)):
            found = Found(say("a part of the build that was set aside may change it"))
        elif not declaration.is_applied:
            found = Found(say("Flux is told not to apply it"))
        else:
            found = self._shelf.find(order, sources, as_draft_7=target.knows_only_draft_7)
            unreadable = tuple(self._unreadable(values, found))
        return _Plan(declaration, order, values, found, unreadable)

    def _unreadable(self, values: Values, found: Found) -> Iterator[UnreadableValues]:
        for holder, field, text in values.malformed:
            if said := self._templater.refusal_of_values(text):
                yield UnreadableValues(Setting(holder, field), "" if holder.kind == "Secret" else said)
        for file in found.values_files:
            if read_values(file.text.chars) is None and (said := self._templater.refusal_of_values(file.text.chars)):
                yield UnreadableValues(file, said, found.doubt)

    def _outcome(self, plan: _Plan, target: Target) -> Outcome:
        if not isinstance(chart := plan.found.chart, Chart):
            return Outcome(unseen_because=chart.reason if isinstance(chart, MissingChart) else chart)
        if not is_for_this_cluster(plan.declaration):
            target = Target(target.installation, None)
        return self._installer.outcome(plan.declaration, chart, plan.values, target)


def _release(plan: _Plan, outcome: Outcome, catalog: Catalog) -> Release:
    declaration, values, found, chart = plan.declaration, plan.values, plan.found, plan.found.chart
    faults: list[ChartFault] = [*plan.unreadable, *([chart] if isinstance(chart, MissingChart) else [])]
    for fault in outcome.faults:
        fault = replace(fault, said=values.masked(fault.said), doubt=fault.doubt or found.doubt)
        faults.append(replace(fault, file=found.files.get(outcome.file)) if isinstance(fault, RenderFailure) else fault)
    doubt = values.open_because or (_unknown_switch(values, chart) if isinstance(chart, Chart) else None)
    caveats = [*chart.caveats] if isinstance(chart, Chart) else []
    caveats += [say("the objects that the chart renders were not judged, since {}", doubt)] if doubt else []
    pieces = outcome.pieces
    objects = None if pieces is None else tuple(_object(each, declaration, catalog, doubt) for each in pieces)
    crds, first_crds = _crds(declaration, outcome)
    is_current = not doubt and not found.doubt and value_at(declaration.data, "spec", "suspend") is not True
    return Release(
        declaration,
        plan.order.chart,
        chart.version if isinstance(chart, Chart) else plan.order.version,
        objects,
        outcome.unseen_because or (say("its chart does not render") if objects is None else None),
        values,
        plan.order.pin,
        found.files,
        tuple(faults),
        outcome.unused,
        tuple(caveats) if objects is not None else (),
        crds if is_current else (),
        first_crds if is_current else crds + first_crds,
        found.doubt,
        shown(plan.order.source_spec, "url"),
        isinstance(chart, Chart) and not chart.caveats and not outcome.unseen_because,
        found.values_files or tuple(filter(None, [found.files.get("values.yaml")])),
    )


def _unknown_switch(values: Values, chart: Chart) -> Prose | None:
    """A stand-in is a string, so it turns on what the real value may turn off."""
    for path in values.unknowns:
        default = value_at(chart.defaults, *path)
        if path[-1] == "enabled" or isinstance(default, bool | dict | list):
            return say("a value that shapes them is encrypted or made outside Git")
    return None


def _object(piece: Piece, declaration: Object, catalog: Catalog, doubt: Prose | None) -> ChartObject:
    data = piece.manifest.data
    metadata = dict(mapping_at(data, "metadata"))
    if catalog.scope(text_at(data, "apiVersion"), text_at(data, "kind")) is Scope.CLUSTER:
        metadata.pop("namespace", None)
    elif not metadata.get("namespace"):
        metadata["namespace"] = namespace_of(declaration)
    return ChartObject(
        data | {"metadata": metadata},
        declaration.owner,
        declaration.position,
        doubt is not None,
        maker=declaration,
        template=piece.manifest.template,
        is_hook=bool(piece.manifest.events),
        asks_cluster=piece.asks_cluster,
        asks_for_apis=piece.asks_for_apis,
        trace=piece.trace,
    )


def _crds(declaration: Object, outcome: Outcome) -> tuple[tuple[Data, ...], tuple[Data, ...]]:
    """Those that the release keeps up to date, and those that it only creates."""
    install, upgrade = (mapping_at(declaration.data, "spec", action) for action in ("install", "upgrade"))
    pieces = [each for each in outcome.pieces or () if each.manifest.data.get("kind") == _CRD]
    current = tuple(each.manifest.data for each in pieces if not each.manifest.events and not each.asks_cluster)
    first = tuple(each.manifest.data for each in pieces if each.manifest.events or each.asks_cluster)
    if upgrade.get("crds") == "CreateReplace":
        return current + outcome.crd_files, first
    is_skipped = (install.get("crds") == "Skip" or install.get("skipCRDs") is True) and upgrade.get("crds") != "Create"
    return current, first + (() if is_skipped else outcome.crd_files)
