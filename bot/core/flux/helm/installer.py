"""Takes one HelmRelease from its chart to the objects that Helm would apply."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.helm.chart.model import Chart
from bot.core.flux.helm.release import VALUES, Breach, RenderFailure, UnusedValue
from bot.core.flux.helm.rendering.attempt import Rendering, render
from bot.core.flux.helm.rendering.post_render import post_rendered
from bot.core.flux.helm.rendering.probes import Probes
from bot.core.flux.helm.rendering.target_cluster import Target
from bot.core.flux.helm.rendering.templater import Manifest, NotRenderedError, Request, Templater
from bot.core.flux.helm.values import Values
from bot.core.flux.objects import Object
from bot.core.prose import Prose, say
from bot.core.source.values import Data, Field, Unknown, leaves, mapping_at, text_at, value_at

_LONGEST_NAME = 53
_SHAPING = ("postRenderers", "postRenderStrategy", "commonMetadata", "install", "upgrade", "test")


class Piece(Struct, frozen=True, eq=False):
    manifest: Manifest
    """With each `Unknown` back in its place."""
    asks_cluster: bool
    asks_for_apis: bool
    trace: Callable[[Field], Field | None]


class Outcome(Struct, frozen=True, eq=False):
    """It holds nothing of one cluster or tree, so that they can share it."""

    pieces: tuple[Piece, ...] | None = None
    crd_files: tuple[Data, ...] = ()
    faults: tuple[Breach | RenderFailure, ...] = ()
    file: str = ""
    unused: tuple[UnusedValue, ...] = ()
    unseen_because: Prose | None = None


class Installer:
    def __init__(self, templater: Templater, kustomize: Kustomize) -> None:
        self._templater, self._kustomize = templater, kustomize
        self._outcomes: dict[object, Outcome] = {}

    def outcome(self, release: Object, chart: Chart, values: Values, target: Target) -> Outcome:
        spec = mapping_at(release.data, "spec")
        name, namespace = self._templater.stand_ins.put_in(_name_and_namespace(release))
        checks_schema = all(
            value_at(spec, each, "disableSchemaValidation") in (None, False) for each in ("install", "upgrade")
        )
        apis = target.apis_for(chart.templates)
        request = Request(chart, _shortened(name), namespace, values.data, target.version, apis, checks_schema)
        shaping = {key: spec[key] for key in _SHAPING if key in spec}
        known = values.open_because, values.settled, [(each.data, each.is_secret) for each in values.layers]
        cluster = target.kubernetes, target.flux, target.has_helm_3_defaults
        key = chart, repr((name, namespace, values.data, apis, shaping, known, cluster))
        if key not in self._outcomes:
            try:
                if not re.fullmatch(r"[\w.-]+", name + namespace):
                    raise NotRenderedError(say("its name or namespace is not valid"))
                self._outcomes[key] = self._finished(
                    render(self._templater, request, values, target), shaping, values, target
                )
            except NotRenderedError as error:
                self._outcomes[key] = Outcome(unseen_because=error.reason)
        return self._outcomes[key]

    def _finished(self, rendering: Rendering, spec: Data, values: Values, target: Target) -> Outcome:
        if (printed := rendering.manifests) is None:
            return Outcome(faults=rendering.faults, file=rendering.file)
        stand_ins, templates = self._templater.stand_ins, rendering.request.chart.templates
        manifests = [each for each in printed if not each.is_from_crds]
        strategy = spec.get("postRenderStrategy") or ("nohooks" if target.has_helm_3_defaults else "combined")
        plain = {_identity(each) for each in manifests if not each.events}
        apart = [each for each in manifests if each.events and (strategy == "nohooks" or _identity(each) in plain)]
        result = post_rendered(
            self._kustomize, [each for each in manifests if each not in apart], stand_ins.put_in(spec)
        )
        if isinstance(result, RenderFailure):
            given = leaves(value_at({"spec": spec}, *result.cause)) if result.cause else ()
            if values.open_because or any(isinstance(value, Unknown) for _, value in given):
                raise NotRenderedError(say("its post-renderers fail without the values that are not in Git"))
            is_sure = not values.unknowns and not (
                result.cause and templates.asks_cluster(each.template for each in manifests)
            )
            doubt = None if is_sure else say("the chart may render otherwise with what only the cluster holds")
            return Outcome(faults=(replace(result, said=stand_ins.as_written(result.said), doubt=doubt),))
        probes = Probes(self._templater, rendering.request)
        pieces = tuple(
            Piece(
                replace(each, data=stand_ins.take_out(each.data)),
                templates.asks_cluster([each.template]),
                "Capabilities" in templates.reached_from([each.template]),
                cache(partial(_trace, probes, printed, each, spec)),
            )
            for each in [*result, *apart]
            if _may_run(each, spec)
        )
        crds = (each.data for each in printed if each.is_from_crds and each.data["kind"] == "CustomResourceDefinition")
        return Outcome(pieces, tuple(crds), unused=() if values.open_because else tuple(probes.unused(printed)))


def _trace(probes: Probes, printed: list[Manifest], manifest: Manifest, spec: Data, field: Field) -> Field | None:
    if field[:1] == ("metadata",) and len(field) == 3 and field[2] in mapping_at(spec, "commonMetadata", field[1]):
        return ("spec", "commonMetadata", *field[1:])
    same = [
        at
        for at, each in enumerate(printed)
        if (each.template, _identity(each)) == (manifest.template, _identity(manifest))
    ]
    if not same or value_at(printed[same[0]].data, *field) != value_at(manifest.data, *field):
        return ("spec", "postRenderers") if spec.get("postRenderers") else None
    path = probes.source(printed, same[0], field)
    return path and (*VALUES, *path)


def _identity(manifest: Manifest) -> tuple[str, str]:
    return manifest.data["kind"], text_at(manifest.data, "metadata", "name")


def _may_run(manifest: Manifest, spec: Data) -> bool:
    if all(event.startswith("test") for event in manifest.events):
        return not manifest.events or value_at(spec, "test", "enable") not in (None, False)
    return not all(value_at(spec, each, "disableHooks") is True for each in ("install", "upgrade"))


def namespace_of(release: Object) -> str | Unknown:
    return _text(release, "spec", "targetNamespace") or _text(release, "metadata", "namespace") or "default"


def _name_and_namespace(release: Object) -> list[str | Unknown]:
    parts = [part for part in (_text(release, "spec", "targetNamespace"), _text(release, "metadata", "name")) if part]
    joined = "-".join(part.written if isinstance(part, Unknown) else part for part in parts)
    unknown = next((part for part in parts if isinstance(part, Unknown)), None)
    name = replace(unknown, written=joined) if unknown else joined
    return [_text(release, "spec", "releaseName") or name, namespace_of(release)]


def _text(release: Object, *field: str) -> str | Unknown:
    value = value_at(release.data, *field)
    return value if isinstance(value, str | Unknown) else ""


def _shortened(name: str) -> str:
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 13]}-{digest[:12]}"
