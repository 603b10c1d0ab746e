"""Renders the HelmReleases of a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from bot.core.disk_cache import DiskCache
from bot.core.flux.artifact.sources import Sources
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.chart.finder import ChartFinder
from bot.core.flux.helm.chart.prepared import Chart
from bot.core.flux.helm.merged_values import read_values, values_of
from bot.core.flux.helm.release import (
    ChartObject,
    Release,
    Setting,
    UnreadableValues,
    WantedChart,
    is_helm_release,
)
from bot.core.flux.helm.rendering.install import SHAPING_FIELDS, Install, InstallResult, Rendered
from bot.core.flux.helm.rendering.target_cluster import ApisAsked, TargetCluster, apis_among
from bot.core.flux.installation import Installation
from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.flux.variables.writers import Writers
from bot.core.kube.schemas.catalog import Catalog, Scope
from bot.core.message import Message, msg
from bot.core.remote.remote import Remote
from bot.core.source.values import Data, Field, Unknown, mapping_at, text_at, value_at, with_value
from bot.core.tools.runner import Runner

if TYPE_CHECKING:
    from bot.core.flux.helm.idle_values import IdleValues
    from bot.core.flux.helm.installer import Installer

_CRD = "CustomResourceDefinition"
_UNKNOWN_SWITCH = msg("a value that shapes them is encrypted or made outside Git")


class Helm:
    """All clusters share it. All its public methods but `releases` are pure, so a subclass may cache them."""

    def __init__(self, runner: Runner, kustomize: Kustomize, remote: Remote, store: DiskCache) -> None:
        self._runner, self._kustomize, self._store, self._remote = runner, kustomize, store, remote
        self._finder = ChartFinder(remote)

    def outcome(self, install: Install) -> InstallResult:
        return self._installer.outcome(install)

    def idle_values(self, install: Install, earlier: Install | None) -> IdleValues:
        return self._installer.idle_values(install, earlier)

    def defaults_in_use(self, install: Install, others: Mapping[Field, object]) -> set[Field]:
        return self._installer.defaults_in_use(install, others)

    def apis_asked_for(self, chart: Chart) -> ApisAsked:
        return chart.templates.apis_asked_for

    @cached_property
    def _installer(self) -> Installer:
        from bot.core.flux.helm.installer import Installer  # slow to import, and many runs render no chart

        return Installer(self._runner, self._kustomize, self._store)

    def releases(
        self, objects: Sequence[Object], sources: Sources, writers: Writers, installation: Installation, pool: Executor
    ) -> list[Release]:
        """Of the HelmReleases among `objects`, which also hold their sources, their values and the cluster's CRDs."""
        if not (declarations := list(filter(is_helm_release, objects))):
            return []
        known = {each.reference: each for each in objects if each.group in ("", FLUX_SOURCES) and each.is_local}
        crds = [each.data for each in objects if each.kind == _CRD and each.is_local]
        target = TargetCluster.of(installation).with_crds(crds)
        each_of = map if self._remote.is_offline else pool.map  # threads only help while they wait for a host
        asked = (Release(each, WantedChart.of(each, known), values_of(each, known, writers)) for each in declarations)
        releases = list(each_of(lambda each: self._with_chart(each, sources, target), asked))
        with_chart = [each for each in releases if each.prepared]
        first = pool.map(lambda each: self._outcome(each, self._install(each, target)), with_chart)
        # A chart may ask whether a kind is served that another chart brings. Only those that do are rendered again.
        for release, outcome in zip(with_chart, first, strict=True):
            crds += chain(*_crds(release.declaration, outcome)) if release.is_for_this_cluster else ()
        whole = target.with_crds(crds)
        catalog = Catalog.stock().with_definitions(crds if with_chart else ())
        return list((pool.map if with_chart else map)(lambda each: self._rendered(each, whole, catalog), releases))

    def _rendered(self, release: Release, target: TargetCluster, catalog: Catalog, *, crds: bool = True) -> Release:
        def with_values(data: Data, *, crds: bool = True) -> Release:
            declaration = release.declaration
            install = mapping_at(declaration.data, "spec", "install") | {"disableSchemaValidation": True}
            lax = replace(declaration, data=with_value(declaration.data, ("spec", "install"), install))
            values = replace(release.values, data=data)
            return self._rendered(replace(release, declaration=lax, values=values), target, catalog, crds=crds)

        if install := self._install(release, target):
            install = replace(install, prints_crds=crds)
        probed = replace(release, with_values=with_values, install=install, find_idle_values=self.idle_values)
        probed = replace(probed, find_defaults_in_use=self.defaults_in_use)
        return _with_outcome(probed, self._outcome(release, install), catalog)

    def _with_chart(self, release: Release, sources: Sources, target: TargetCluster) -> Release:
        declaration, wanted = release.declaration, release.wanted
        if not declaration.is_local:
            reason = msg("it is applied to another cluster, whose sources are not known")
        elif any(each and each.in_doubt for each in (declaration, wanted.holder, wanted.source)):
            reason = msg("a file that preflux could not read may change it")
        elif not declaration.is_applied:
            reason = msg("Flux is told not to apply it")
        else:
            found = self._finder.find(release, sources, target)
            return replace(found, faults=(*self._unreadable(found), *found.faults))
        return replace(release, unseen_because=reason)

    def _unreadable(self, release: Release) -> Iterator[UnreadableValues]:
        for holder, field, text, target in release.values.malformed:
            if target:
                yield UnreadableValues(Setting(holder, field), text, target=target)
            elif said := self._installer.refusal_of_values(text):
                yield UnreadableValues(Setting(holder, field), "" if holder.kind == "Secret" else said)
        for file in release.values_files:
            if read_values(file.text.chars) is None and (said := self._installer.refusal_of_values(file.text.chars)):
                yield UnreadableValues(file, said, release.doubt)

    def _outcome(self, release: Release, install: Install | None) -> InstallResult:
        return self.outcome(install) if install else InstallResult(unseen_because=release.unseen_because)

    def _install(self, release: Release, target: TargetCluster) -> Install | None:
        if (chart := release.prepared) is None:
            return None
        declaration, target = release.declaration, target if release.is_for_this_cluster else target.remote
        apis = apis_among(self.apis_asked_for(chart), target)
        spec = {key: value for key, value in mapping_at(declaration.data, "spec").items() if key in SHAPING_FIELDS}
        name, namespace = _name_of(declaration), _namespace_of(declaration)
        return Install(chart, name, namespace, spec, release.values, target, apis)


def not_rendered(declaration: Object, reason: Message) -> Release:
    return Release(declaration, WantedChart.of(declaration, {}), values_of(declaration, {}, {}), unseen_because=reason)


def _with_outcome(release: Release, outcome: InstallResult, catalog: Catalog) -> Release:
    values, chart, rendered = release.values, release.prepared, outcome.objects
    faults = [replace(it, said=values.masked(it.said), doubt=it.doubt or release.doubt) for it in outcome.faults]
    met_schema = bool(chart and not chart.caveats and not outcome.unseen_because)
    release = replace(release, faults=(*release.faults, *faults), met_schema=met_schema)
    if chart is None or rendered is None:
        return replace(release, unseen_because=outcome.unseen_because or msg("its chart does not render"))
    doubt = values.open_because or (_UNKNOWN_SWITCH if outcome.has_unknown_switch else None)
    caveats = [*chart.caveats]
    caveats += [msg("the objects that the chart renders were not checked, since {}", doubt)] if doubt else []
    if any(each.in_doubt for each in rendered):
        caveats.append(msg("its hooks were not checked, since only some versions of Flux give them to post-renderers"))
    crds, first_crds = _crds(release.declaration, outcome)
    if doubt or release.doubt or value_at(release.declaration.data, "spec", "suspend") is True:
        crds, first_crds = (), crds + first_crds  # the cluster may hold other versions of them
    objects = tuple(_object(each, release, catalog, doubt) for each in rendered)
    release = replace(release, others_in_crds=tuple(each for each in outcome.crd_files if each["kind"] != _CRD))
    return replace(
        release, objects=objects, unused=outcome.unused, caveats=tuple(caveats), crds=crds, first_crds=first_crds
    )


def _object(rendered: Rendered, release: Release, catalog: Catalog, doubt: Message | None) -> ChartObject:
    scope = catalog.scope(text_at(rendered.data, "apiVersion"), text_at(rendered.data, "kind"))
    declaration, template = release.declaration, release.files.get(rendered.template)
    return ChartObject(
        rendered.cluster_scoped if scope is Scope.CLUSTER else rendered.data,
        declaration.owner,
        declaration.position,
        doubt is not None or rendered.in_doubt,
        maker=declaration,
        template=rendered.template,
        values=release.values,
        files=(template, *release.default_files) if template else (),
        is_hook=rendered.is_hook,
        asks_cluster=rendered.asks_cluster,
        asks_for_apis=rendered.asks_for_apis,
        may_test_unknowns=rendered.may_test_unknowns,
        trace=rendered.trace,
    )


def _crds(declaration: Object, outcome: InstallResult) -> tuple[tuple[Data, ...], tuple[Data, ...]]:
    """The CRDs that the release keeps up to date, and those that it only creates."""
    if outcome.objects is None:
        return (), ()
    install, upgrade = (mapping_at(declaration.data, "spec", action) for action in ("install", "upgrade"))
    templated = [each for each in outcome.objects if each.data.get("kind") == _CRD]
    current = tuple(each.data for each in templated if not each.is_hook and not each.asks_cluster)
    first = tuple(each.data for each in templated if each.is_hook or each.asks_cluster)
    files = tuple(each for each in outcome.crd_files if each["kind"] == _CRD)
    if upgrade.get("crds") == "CreateReplace":
        return current + files, first
    # Whatever Flux's docs say, an upgrade creates them by default, and nothing reads `skipCRDs`.
    is_skipped = install.get("crds") == upgrade.get("crds") == "Skip"
    return current, first + (() if is_skipped else files)


def _namespace_of(release: Object) -> str | Unknown:
    return _text(release, "spec", "targetNamespace") or _text(release, "metadata", "namespace") or "default"


def _name_of(release: Object) -> str | Unknown:
    """Before helm-controller shortens it."""
    parts = [part for part in (_text(release, "spec", "targetNamespace"), _text(release, "metadata", "name")) if part]
    joined = "-".join(part.written if isinstance(part, Unknown) else part for part in parts)
    unknown = next((part for part in parts if isinstance(part, Unknown)), None)
    return _text(release, "spec", "releaseName") or (replace(unknown, written=joined) if unknown else joined)


def _text(release: Object, *field: str) -> str | Unknown:
    value = value_at(release.data, *field)
    return value if isinstance(value, str | Unknown) else ""
