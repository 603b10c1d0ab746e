"""A HelmRelease's values are not a YAML mapping, or do not fit the `values.schema.json` of its chart or a subchart.

The finding stands at the value, also in a ConfigMap or Secret of `valuesFrom`. Where a change brings another version of
the chart and leaves the value alone, it stands at the version and names the value's line. A value that is encrypted or
made outside Git fits anything. If the base's chart could not be rendered, a fault in an untouched value is a warning.

The value for a `targetPath` is read as `helm --set` reads it, so a comma or an open brace in it can fail the release.
Where `key=value` follows the comma, the release gets only what stands before it. That is a warning, for a ConfigMap.
With `literal: true` the value is taken as it is.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/values.schema.json
    {"properties": {"replicas": {"type": "integer"}}}

    # charts/web/templates/settings.yaml
    {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {replicas: "{{ .Values.replicas }}"}}

    # apps/web.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 10m
      chart:
        spec:
          chart: charts/web
          sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      values:
        replicas: two  # <- error

Good:

    @@ apps/web.yaml
    -    replicas: two
    +    replicas: 2
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.merged_values import written
from bot.core.flux.helm.release import VALUES, Release, SchemaFailure, Setting, UnreadableValues
from bot.core.flux.helm.set_notation import RefusedValueError, assignments
from bot.core.message import Message, msg
from bot.core.rules.charts.idle_advice import is_read_as, with_successors
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Finding, at_field, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.text import Span
from bot.core.source.values import Field, dotted, last_key, list_at, text_at

_ESCAPE = msg("put {} before each comma or brace in the value: they have a meaning for a {}", "\\", "targetPath")


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator = ReleaseLocator(release, fleet, base)
    yield from (_unreadable(each, locator) for each in release.faults if isinstance(each, UnreadableValues))
    yield from _cut_values(locator)
    for breach in (each for each in release.faults if isinstance(each, SchemaFailure)):
        pointer = "".join(f"/{step}" for step in (breach.path[:-1] if _is_about_key(breach) else breach.path))
        finding = replace(
            locator.finding(_message(breach, locator), _field(breach, release), breach.doubt),
            flux_says=f"values don't meet the specifications of the schema(s): at '{pointer}': {breach.said}",
            label=None if _is_about_key(breach) else msg("{}", breach.said[:200]),
            help=_advice(breach, locator),
            fixes=partial(_fixes, breach, locator) if breach.meant or "want string" in breach.said else (),
        )
        if breach.said.startswith("additional property"):
            finding = with_successors(finding, breach.path, locator)
        had_it = partial(_has, finding.field)
        yield locator.placed(finding, (*VALUES, *breach.path), had_it=had_it, is_about_key=_is_about_key(breach))


def _fixes(breach: SchemaFailure, locator: ReleaseLocator) -> tuple[Fix, ...]:
    if not breach.meant:
        return locator.quoting_fix(breach.path)
    is_read = is_read_as(breach.path, (*breach.path[:-1], breach.meant), locator.release)
    return locator.renaming_fix(breach.path, breach.meant) if is_read else ()


def _unreadable(fault: UnreadableValues, locator: ReleaseLocator) -> Finding:
    declaration, place = locator.release.declaration, fault.place
    if isinstance(place, Setting):
        text = locator.fleet.locate.written(*place)
        name, span = place.holder.title, span_of(text, place.holder)
        file, documents = text and text.file, text.embedded() if text else ()
    else:
        name, span, file, documents = msg("{}", place.path), Span(place.path), place, place.blob.documents
    if fault.target:
        message = msg("{} cannot set {} to the value in {}", declaration.title, fault.target, name)
        field = f"unreadable/{fault.target}"
        return locator.finding(message, field, fault.doubt, place=span, flux_says=fault.said, help=_ESCAPE)
    for document in written(documents)[:1]:
        if file and not file.derived and (problem := document.problem):
            is_at_end = not file.text.chars[problem.offset : document.end].strip()
            start = problem.context_offset if is_at_end or "expected ':'" in problem.message else problem.offset
            span = Span(file.path, start, file.text.end_of(file.text.line_of(start)))
    message = msg("the values of {} in {} are not a YAML mapping", declaration.title, name)
    advice = msg("write them as valid YAML, in {} pairs", "key: value")
    return locator.finding(message, "unreadable", fault.doubt, place=span, flux_says=fault.said, help=advice)


def _cut_values(locator: ReleaseLocator) -> Iterator[Finding]:
    """One entry of `valuesFrom` gives a layer for each assignment, of which only the first is at its `targetPath`."""
    declaration, layers = locator.release.declaration, [each for each in locator.release.values.layers if each.target]
    meant: set[Field] = set()
    for entry in list_at(declaration.data, "spec", "valuesFrom") if layers else ():
        with suppress(RefusedValueError):
            meant.update(target for target, _ in assignments(text_at(entry, "targetPath"), "") or ())
    for holder, field in dict.fromkeys((each.holder, each.field) for each in layers if each.target not in meant):
        message = msg("{} gets {} of {} only up to its first comma", declaration.title, last_key(field), holder.title)
        place = at_field(holder, field, locator.fleet)
        name = f"cut/{holder.stable_name}/{last_key(field)}"
        outcome = msg("{} will be deployed with the value cut short", declaration.title)
        yield locator.finding(
            message, name, consequence=Consequence.MISTAKE, place=place, outcome=outcome, help=_ESCAPE
        )


def _is_about_key(breach: SchemaFailure) -> bool:
    return breach.said.startswith(("additional property", "missing property"))


def _message(breach: SchemaFailure, locator: ReleaseLocator) -> Message:
    name, title = dotted(breach.path) or "values", locator.release.declaration.title
    if breach.said.startswith("missing property"):
        return msg("{} lacks the value {}, which {} requires", title, name, locator.chart)
    if breach.said.startswith("additional property"):
        return msg("{} sets {}, which {} does not allow", title, name, locator.chart)
    return msg("the value {} of {} does not fit the schema of {}", name, title, locator.chart)


def _advice(breach: SchemaFailure, locator: ReleaseLocator) -> Message:
    if breach.said.startswith("missing property"):
        return msg("set {} in the values of {}", dotted(breach.path), locator.release.declaration.title)
    if breach.said.startswith("additional property"):
        return msg("remove it, or look up the right key in the chart's {}", "values.yaml")
    return msg("give it a value that the chart's {} allows", "values.schema.json")


def _field(breach: SchemaFailure, release: Release) -> str:
    """With the release's name, since many releases may stand at one source's version."""
    return f"{release.declaration.name}/{stable_field(release.values.data, breach.path)}"


def _has(field: str, release: Release) -> bool | None:
    if any(isinstance(each, SchemaFailure) and _field(each, release) == field for each in release.faults):
        return True
    return False if release.met_schema else None


RULE = Rule(
    "invalid-values",
    msg("Helm checks the values against the chart's schema before anything else."),
    release=check,
    beyond_example=("fix",),
)
