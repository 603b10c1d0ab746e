"""Renders the HelmReleases of a cluster."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from bot.core.disk_cache import DiskCache
from bot.core.flux.artifact.sources import Sources
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.chart.finder import ChartFinder, Found
from bot.core.flux.helm.chart.model import Chart
from bot.core.flux.helm.chart.wanted import WantedChart
from bot.core.flux.helm.naming import namespace_of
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
from bot.core.flux.helm.rendering.outcome import Outcome, Rendered
from bot.core.flux.helm.rendering.target_cluster import TargetCluster
from bot.core.flux.helm.values import Values, read_values, values_of
from bot.core.flux.installation import Installation
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference, shown
from bot.core.flux.variables.writers import Writers, writers_in
from bot.core.kube.schemas.catalog import Catalog, Scope
from bot.core.message import Message, msg
from bot.core.remote.remote import Remote
from bot.core.source.values import Data, mapping_at, text_at, value_at, with_value
from bot.core.tools.runner import Runner

if TYPE_CHECKING:
    from bot.core.flux.helm.installer import Installer

_CRD = "CustomResourceDefinition"


class _Plan(Struct, frozen=True, eq=False):
    declaration: Object
    wanted: WantedChart
    values: Values
    found: Found
    unreadable: tuple[UnreadableValues, ...]


class Helm:
    def __init__(self, runner: Runner, kustomize: Kustomize, remote: Remote, store: DiskCache) -> None:
        self._runner, self._kustomize, self._store = runner, kustomize, store
        self._finder = ChartFinder(remote)
        self._made_installer: Installer | None = None
        self._lock = threading.Lock()

    def releases(
        self, objects: Sequence[Object], sources: Sources, installation: Installation, pool: Executor
    ) -> tuple[Release, ...]:
        declarations = [each for each in objects if (each.group, each.kind) == (FLUX_HELM, "HelmRelease")]
        if not declarations:
            return ()
        here = [each for each in objects if not each.owner.spec.get("kubeConfig")]
        known = {each.reference: each for each in here if each.group in ("", FLUX_SOURCES)}
        writers = writers_in(here)
        crds = [each.data for each in here if each.kind == _CRD]
        target = TargetCluster(installation, installation.kubernetes).with_crds(crds)
        plans = list(pool.map(lambda each: self._plan(each, known, writers, sources, target), declarations))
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
        return tuple(pool.map(lambda plan: self._release(plan, whole, catalog), plans))

    def _release(self, plan: _Plan, target: TargetCluster, catalog: Catalog) -> Release:
        def with_values(data: Data) -> Release:
            declaration = plan.declaration
            install = mapping_at(declaration.data, "spec", "install") | {"disableSchemaValidation": True}
            lax = replace(declaration, data=with_value(declaration.data, ("spec", "install"), install))
            values = replace(plan.values, data=data)
            return self._release(replace(plan, declaration=lax, values=values), target, catalog)

        return replace(_release(plan, self._outcome(plan, target), catalog), with_values=with_values)

    def _installer(self) -> Installer:
        from bot.core.flux.helm.installer import Installer  # slow to import, and many runs render no chart

        with self._lock:
            self._made_installer = self._made_installer or Installer(self._runner, self._kustomize, self._store)
            return self._made_installer

    def _plan(
        self,
        declaration: Object,
        known: Mapping[Reference, Object],
        writers: Writers,
        sources: Sources,
        target: TargetCluster,
    ) -> _Plan:
        wanted = WantedChart.of(declaration, known)
        values = values_of(declaration, known, writers)
        unreadable: tuple[UnreadableValues, ...] = ()
        if declaration.owner.spec.get("kubeConfig"):
            found = Found(msg("it is applied to another cluster, whose sources are not known"))
        elif any(each and each.in_doubt for each in (declaration, wanted.holder, wanted.source)):
            found = Found(msg("a part of the build that was set aside may change it"))
        elif not declaration.is_applied:
            found = Found(msg("Flux is told not to apply it"))
        else:
            found = self._finder.find(wanted, sources, as_draft_7=target.knows_only_draft_7)
            unreadable = tuple(self._unreadable(values, found))
        return _Plan(declaration, wanted, values, found, unreadable)

    def _unreadable(self, values: Values, found: Found) -> Iterator[UnreadableValues]:
        for holder, field, text in values.malformed:
            if said := self._refusal(text):
                yield UnreadableValues(Setting(holder, field), "" if holder.kind == "Secret" else said)
        for holder, field, path, said in values.refused:
            yield UnreadableValues(Setting(holder, field), said, target=path)
        for file in found.values_files:
            if read_values(file.text.chars) is None and (said := self._refusal(file.text.chars)):
                yield UnreadableValues(file, said, found.doubt)

    def _refusal(self, values_file: str) -> str | None:
        return self._installer().templater.refusal_of_values(values_file)

    def _outcome(self, plan: _Plan, target: TargetCluster) -> Outcome:
        if not isinstance(chart := plan.found.chart, Chart):
            return Outcome(unseen_because=chart.reason if isinstance(chart, MissingChart) else chart)
        if not is_for_this_cluster(plan.declaration):
            target = TargetCluster(target.installation, None)
        return self._installer().outcome(plan.declaration, chart, plan.values, target)


def _release(plan: _Plan, outcome: Outcome, catalog: Catalog) -> Release:
    declaration, values, found, chart = plan.declaration, plan.values, plan.found, plan.found.chart
    faults: list[ChartFault] = [*plan.unreadable, *([chart] if isinstance(chart, MissingChart) else [])]
    for fault in outcome.faults:
        fault = replace(fault, said=values.masked(fault.said), doubt=fault.doubt or found.doubt)
        faults.append(replace(fault, file=found.files.get(outcome.file)) if isinstance(fault, RenderFailure) else fault)
    doubt = values.open_because or (_unknown_switch(values, chart) if isinstance(chart, Chart) else None)
    caveats = [*chart.caveats] if isinstance(chart, Chart) else []
    caveats += [msg("the objects that the chart renders were not judged, since {}", doubt)] if doubt else []
    rendered = outcome.objects
    if any(each.in_doubt for each in rendered or ()):
        caveats.append(msg("its hooks were not judged, since only some versions of Flux give them to post-renderers"))
    objects = None if rendered is None else tuple(_object(each, declaration, catalog, doubt) for each in rendered)
    crds, first_crds = _crds(declaration, outcome)
    is_current = not doubt and not found.doubt and value_at(declaration.data, "spec", "suspend") is not True
    return Release(
        declaration,
        chart=plan.wanted.chart,
        version=chart.version if isinstance(chart, Chart) else plan.wanted.version,
        objects=objects,
        unseen_because=outcome.unseen_because or (msg("its chart does not render") if objects is None else None),
        values=values,
        pin=plan.wanted.pin,
        files=found.files,
        faults=tuple(faults),
        unused=outcome.unused,
        caveats=tuple(caveats) if objects is not None else (),
        crds=crds if is_current else (),
        first_crds=first_crds if is_current else crds + first_crds,
        doubt=found.doubt,
        source=shown(plan.wanted.source_spec, "url"),
        met_schema=isinstance(chart, Chart) and not chart.caveats and not outcome.unseen_because,
        default_files=found.values_files or tuple(filter(None, [found.files.get("values.yaml")])),
    )


def _unknown_switch(values: Values, chart: Chart) -> Message | None:
    """A stand-in is a string, so it turns on what the real value may turn off."""
    for path in values.unknowns:
        default = value_at(chart.defaults, *path)
        if path[-1] == "enabled" or isinstance(default, bool | dict | list):
            return msg("a value that shapes them is encrypted or made outside Git")
    return None


def _object(rendered: Rendered, declaration: Object, catalog: Catalog, doubt: Message | None) -> ChartObject:
    data = rendered.data
    metadata = dict(mapping_at(data, "metadata"))
    if catalog.scope(text_at(data, "apiVersion"), text_at(data, "kind")) is Scope.CLUSTER:
        metadata.pop("namespace", None)
    elif not metadata.get("namespace"):
        metadata["namespace"] = namespace_of(declaration)
    return ChartObject(
        data | {"metadata": metadata},
        declaration.owner,
        declaration.position,
        doubt is not None or rendered.in_doubt,
        maker=declaration,
        template=rendered.template,
        is_hook=rendered.is_hook,
        asks_cluster=rendered.asks_cluster,
        asks_for_apis=rendered.asks_for_apis,
        trace=rendered.trace,
    )


def _crds(declaration: Object, outcome: Outcome) -> tuple[tuple[Data, ...], tuple[Data, ...]]:
    """Those that the release keeps up to date, and those that it only creates."""
    install, upgrade = (mapping_at(declaration.data, "spec", action) for action in ("install", "upgrade"))
    templated = [each for each in outcome.objects or () if each.data.get("kind") == _CRD]
    current = tuple(each.data for each in templated if not each.is_hook and not each.asks_cluster)
    first = tuple(each.data for each in templated if each.is_hook or each.asks_cluster)
    if upgrade.get("crds") == "CreateReplace":
        return current + outcome.crd_files, first
    is_skipped = (install.get("crds") == "Skip" or install.get("skipCRDs") is True) and upgrade.get("crds") != "Create"
    return current, first + (() if is_skipped else outcome.crd_files)
