"""Renders one release, and decides whether a failure is one that Flux would meet too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

from bot.core.flux.helm.breaches import LEAD, breaches
from bot.core.flux.helm.probes import Probes
from bot.core.flux.helm.release import VALUES, Breach, RenderFailure
from bot.core.flux.helm.target import Target
from bot.core.flux.helm.template import Manifest, NotRenderedError, Request, Templater
from bot.core.flux.helm.values import Values, has, without
from bot.core.prose import say
from bot.core.source.values import leaves, value_at, with_value

_FILE = re.compile(r"(?<![^\s\"(])([^\s\"(]+/templates/[^\s\":)]+)(?::(\d{1,9}))?")
_UNLOADABLE = re.compile(r"cannot load (Chart\.yaml|values\.yaml)|validation: chart\.metadata")
_TOO_NEW_OR_OLD = "chart requires kubeVersion"
_LINES_AROUND = 8
_OTHER_NULLS = say("this cluster's Flux has an older Helm, which may treat null values differently")


@dataclass(frozen=True)
class Rendering:
    request: Request
    manifests: list[Manifest] | None = None
    faults: tuple[Breach | RenderFailure, ...] = ()
    file: str = ""
    """The chart's file that fails."""


def render(templater: Templater, request: Request, values: Values, target: Target) -> Rendering:
    """Raises NotRenderedError where the outcome turns on something unknown."""
    result = templater.render(request)
    if isinstance(result, str) and result.startswith(LEAD):
        if found := breaches(result, request.chart, values):
            return Rendering(request, None, tuple(_weighed(each, request, target) for each in found))
        result = templater.render(request := replace(request, checks_schema=False))
    if not isinstance(result, str):
        return Rendering(request, result)
    for other in _other_clusters(request, target, result):
        if not isinstance(manifests := templater.render(other), str):
            return Rendering(other, manifests)
    return _failure(templater, request, values, target, result)


def _other_clusters(request: Request, target: Target, complaint: str) -> Iterator[Request]:
    """What preflux had to guess may be all that is wrong."""
    templates = request.chart.templates
    is_about_version = _TOO_NEW_OR_OLD in complaint
    versions = target.other_versions if is_about_version or "KubeVersion" in templates.code else ()
    apis = tuple(sorted({*request.apis, *templates.apis_named}))
    yield from [replace(request, apis=apis)] if apis != request.apis else ()
    yield from (
        [replace(request, apis=apis, is_upgrade=True)] if re.search(r"Is(Upgrade|Install)", templates.code) else ()
    )
    for version in versions if is_about_version else dict.fromkeys([*versions[:1], *versions[-1:]]):
        yield replace(request, apis=apis, kubernetes=version)


def _failure(templater: Templater, request: Request, values: Values, target: Target, complaint: str) -> Rendering:
    chart, said = request.chart, templater.stand_ins.as_written(complaint)
    places = [(chart.file_named(shown), int(line or 1)) for shown, line in _FILE.findall(complaint)]
    places = [place for place in places if place[0] in chart.tree.files]
    if unloadable := _UNLOADABLE.search(complaint):
        return Rendering(request, None, (RenderFailure(said),), unloadable[1] or "Chart.yaml")
    if _TOO_NEW_OR_OLD in complaint and target.kubernetes:
        return Rendering(request, None, (RenderFailure(said),), "Chart.yaml")
    if not places:
        raise NotRenderedError(say("helm says {}", values.masked(said)[:300]))
    name, line = next((place for place in reversed(places) if place[1] > 1), places[-1])
    lines = chart.tree.files[name].text.lines
    if values.open_because:
        raise NotRenderedError(say("the chart does not render with the values in Git alone: {}", values.open_because))
    around = "".join(lines[max(line - _LINES_AROUND, 0) : line + 1])
    if _turns_on_unknowns(templater, request, values, complaint, around):
        raise NotRenderedError(say("the chart needs a value that is encrypted or made outside Git"))
    # A mistake in a template's syntax stands whatever the cluster holds.
    is_syntax = complaint.startswith("parse error")
    code = chart.templates.reached_from(name for name, _ in places)
    doubt = _OTHER_NULLS if target.has_older_helm and _turns_on_nulls(templater, request, complaint) else None
    if not is_syntax and (chart.templates.asks_cluster(name for name, _ in places) or _asks_for_any_api(code, said)):
        doubt = say("the template also looks at the live cluster, where it may succeed")
    culprit = None if is_syntax else Probes(templater, request).culprit(complaint, "".join(lines[line - 1 : line]))
    return Rendering(request, None, (RenderFailure(said, culprit and (*VALUES, *culprit), None, line, doubt),), name)


def _turns_on_unknowns(templater: Templater, request: Request, values: Values, complaint: str, code: str) -> bool:
    """Unless it fails just so whatever they are, and far from any of their names."""
    words = set(re.findall(r"\w+", f"{complaint} {code}"))
    keys = [[step for step in path if isinstance(step, str)][-1] for path in values.unknowns]
    if not keys or words.intersection(keys):
        return bool(keys)
    trials = [reduce(without, reversed(values.unknowns), values.data)]
    for guess in (1, False):
        trials.append(reduce(lambda data, path: with_value(data, path, guess), values.unknowns, values.data))
    return any(templater.complaint(replace(request, values=each, checks_schema=False)) != complaint for each in trials)


def _asks_for_any_api(code: str, said: str) -> bool:
    """Such a name could not be tried."""
    return (
        re.search(r'APIVersions(?!\.Has\s+")', code) is not None and re.search(r"(?i)\bapi|crd|/v\d", said) is not None
    )


def _weighed(breach: Breach, request: Request, target: Target) -> Breach:
    is_null = any(
        has(data, breach.path) and value_at(data, *breach.path) is None
        for data in (request.values, request.chart.defaults)
    )
    return replace(breach, doubt=_OTHER_NULLS) if is_null and target.has_older_helm else breach


def _turns_on_nulls(templater: Templater, request: Request, complaint: str) -> bool:
    nulls = [path for path, value in leaves(request.values) if value is None and isinstance(path[-1], str)]
    trial = replace(request, values=reduce(without, nulls, request.values), checks_schema=False)
    return bool(nulls) and templater.complaint(trial) != complaint
