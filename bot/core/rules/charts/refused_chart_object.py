"""The Kubernetes API server refuses an object that a Helm chart renders, so the release fails.

The checks are those for any manifest, under Helm's rules: an object with no namespace gets the release's, tests count
only where they are enabled, and an unknown field or a repeated list key is an error only under server-side apply. The
finding stands at the value that causes it, else at the version. What is not certain is a warning if a value causes it,
and otherwise left to the chart's authors. Server-side apply holds for a new release from Flux 2.8 on, and with
`upgrade.serverSideApply: enabled`. A hook gives an error only if it runs on both install and upgrade.

Flux adds `+` and a revision to the chart's version for a `chartRef` to an OCIRepository, for
`reconcileStrategy: Revision` and for `valuesFiles`. No label may hold a `+`.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/templates/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: web
    data:
      workers: {{ .Values.workers }}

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
        workers: 4  # <- error

Good:

    @@ apps/web.yaml
    -    workers: 4
    +    workers: four
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.chart.revision import REVISION
from bot.core.flux.helm.release import VALUES, ChartObject, Release, Setting
from bot.core.flux.helm.rendering.target_cluster import NO_DIGESTS
from bot.core.kube.schemas.releases import FLUX
from bot.core.kube.validate import ONLY_SERVER_SIDE
from bot.core.kube.violation import Check, ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.model.violations import validator_of, violations_of
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Finding, Place, at_field
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.values import Field, dotted, is_within, last_key, text_at, value_at
from bot.core.suggest import nearest

_MOST_TRACED = 20
"""In one release, as each trace renders the chart again."""
_FIRST_WITH_SERVER_SIDE_APPLY = (2, 8)


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    locator, cluster = ReleaseLocator(release, fleet, base), fleet.cluster_of(release.declaration.owner)
    violations = _violations(release, cluster)
    found = [(rendered, each, _doubt(each, rendered, locator, cluster)) for rendered, each in violations]
    causes: set[Field] = set()
    for rendered, violation, doubt in sorted(found, key=lambda each: each[2] is not None)[:_MOST_TRACED]:
        cause = rendered.trace(violation.field)
        is_noise = doubt and (violation.source is not Check.API or rendered.asks_for_apis)
        # A template may have made anything of an unknown value, or of what it did not find in the cluster.
        may_differ = rendered.asks_cluster or release.values.unknowns
        if cause in causes or (cause is None and (is_noise or may_differ)):
            continue
        causes.update(filter(None, [cause]))
        key, masked = _key(violation, rendered), release.values.masked
        message = msg("{} renders {}, {}", release.declaration.title, rendered.title, _clause(violation))
        finding = replace(
            locator.finding(message.masked(masked), key, doubt or release.doubt),
            flux_says=masked(violation.flux_says),
            notes=(msg("it comes from {} of {}", rendered.template, locator.chart),),
            help=msg("correct or remove the value {}", dotted(cause[2:]))
            if cause and cause[:2] == VALUES
            else _advice(violation),
            fixes=partial(_fixes, violation, cause[2:], locator) if cause and cause[:2] == VALUES else (),
        )
        if violation.source in (Check.NAME, Check.BUILT_IN) and violation.detail.parts:
            finding = finding.noted(msg("{}: {}", last_key(violation.field), violation.detail).masked(masked))
        is_about_key = violation.is_about_key or violation.type is ErrorType.UNKNOWN_FIELD
        finding = locator.placed(finding, cause, had_it=partial(_has, key, locator), is_about_key=is_about_key)
        yield _of_added_version(finding, rendered, violation, locator, cluster)


def _of_added_version(
    finding: Finding, rendered: ChartObject, violation: Violation, locator: ReleaseLocator, cluster: Cluster
) -> Finding:
    """Explains a refused text that holds what Flux adds to the chart's version."""
    release, text = locator.release, text_at(rendered.data, *violation.field)
    wanted, version = release.wanted, text_at(release.prepared and release.prepared.metadata, "version")
    marks = [REVISION, *(version.partition("+")[0] + sign for sign in "+_")]
    if version == release.version or not any(each in text for each in marks):
        return finding
    if wanted.follows_digest:
        cause, added = Setting(release.declaration, wanted.field), msg("the artifact's digest")
        if not cluster.installation.lacks_gate("helm-controller", NO_DIGESTS):
            finding = finding.doubted(
                msg("it passes if helm-controller has the feature gate {}, and Git does not show that", NO_DIGESTS)
            )
    elif wanted.follows_revision:
        cause, added = Setting(wanted.holder, (*wanted.field, "reconcileStrategy")), msg("the source's revision")
    else:
        cause, added = wanted.values_files[0][0], msg("a number")
    finding = finding.noted(msg("Flux adds {} and {} to the chart's version, as in {}", "+", added, version))
    remedy = msg("in the chart's template, pass the version through {}", 'replace "+" "_" | trunc 63')
    place: Place
    earlier = locator.earlier and locator.earlier.prepared
    if earlier and not earlier.own_version:
        place = at_field(*cause, locator.fleet)
    elif written := rendered.place_in_chart(violation.field):
        place = written.span
    else:
        place = finding.place if earlier else at_field(*cause, locator.fleet)
    return replace(finding, place=place, removed=None, help=remedy)


def _violations(release: Release, cluster: Cluster) -> Iterator[tuple[ChartObject, Violation]]:
    """Less those that follow from another: from an API that is not served, or from what the schema refuses."""
    for rendered in release.objects or ():
        if rendered.in_doubt or rendered.kind == "CustomResourceDefinition" or not text_at(rendered.data, "kind"):
            continue
        found = violations_of(rendered, cluster)
        wrong = [it.field for it in found if it.source is Check.SCHEMA and it.type is not ErrorType.UNKNOWN_FIELD]
        for each in [it for it in found if it.source is Check.API] or found:
            overlaps = (is_within(each.field, field) or is_within(field, each.field) for field in wrong)
            if each.source is not Check.BUILT_IN or not any(overlaps):
                yield rendered, each


def _doubt(violation: Violation, rendered: ChartObject, locator: ReleaseLocator, cluster: Cluster) -> Message | None:
    if violation.doubt and not (violation.doubt is ONLY_SERVER_SIDE and _is_server_side(locator, cluster)):
        return violation.doubt
    if violation.source is Check.API and violation.type is not ErrorType.REQUIRED and rendered.asks_for_apis:
        return msg("that depends on the cluster's version")
    events, spec = text_at(rendered.data, "metadata", "annotations", "helm.sh/hook"), rendered.maker.data.get("spec")
    is_off = any(value_at(spec, each, "disableHooks") for each in ("install", "upgrade"))
    is_always_applied = not rendered.is_hook or ("install" in events and "upgrade" in events and not is_off)
    return None if is_always_applied else msg("it is a hook, which Helm does not apply every time")


def _is_server_side(locator: ReleaseLocator, cluster: Cluster) -> bool:
    """For certain. By default an upgrade applies as the install did, which may have been under an older Flux."""
    declaration = locator.release.declaration
    if validator_of(cluster).apis(declaration).releases.oldest(FLUX) < _FIRST_WITH_SERVER_SIDE_APPLY:
        return False
    install, upgrade = (value_at(declaration.data, "spec", each, "serverSideApply") for each in ("install", "upgrade"))
    if locator.change is None or locator.change.is_new or locator.earlier:
        return bool(upgrade == "enabled")
    has_old_defaults = cluster.installation.gate("helm-controller", "UseHelm3Defaults")
    return install is True or (install is None and not has_old_defaults)


def _clause(violation: Violation) -> Message:
    """It follows the object's name and a comma."""
    name = dotted(violation.field)
    match violation.source, violation.type:
        case _, ErrorType.REQUIRED:
            return msg("which lacks {}", name)
        case Check.API, _:
            return msg("but {}", violation.detail)
        case Check.NAME, _:
            return msg("whose name the API server refuses")
        case Check.BUILT_IN, _:
            return msg("whose {} the API server refuses", name)
        case _, ErrorType.UNKNOWN_FIELD:
            return msg("which has no field {}", name)
        case _, ErrorType.DUPLICATE:
            return msg("whose {} repeats an earlier item", name)
    return msg("whose {} must be {}", name, violation.detail)


def _advice(violation: Violation) -> Message:
    """For a fault that no value causes."""
    if violation.source is Check.NAME:
        return msg("most charts name their objects after the release, so try another {}", "releaseName")
    return msg("correct the template, patch the object in {}, or take another version", "postRenderers")


def _key(violation: Violation, rendered: ChartObject) -> str:
    """Without the object's name, which may hold a version."""
    file = rendered.template.rpartition("/")[2]
    return f"{rendered.maker.name}/{file}/{rendered.kind}/{stable_field(rendered.data, violation.field)}"


def _fixes(violation: Violation, path: Field, locator: ReleaseLocator) -> tuple[Fix, ...]:
    if violation.type is ErrorType.WRONG_TYPE and "string" in str(violation.detail):
        return locator.quoting_fix(path)
    near = nearest(str(violation.field[-1]), violation.allowed) if violation.type is ErrorType.UNKNOWN_FIELD else []
    return locator.renaming_fix(path, near[0]) if near else ()


def _has(key: str, locator: ReleaseLocator, earlier: Release) -> bool | None:
    if locator.change is None or not earlier.is_judged:
        return None
    return any(_key(each, rendered) == key for rendered, each in _violations(earlier, locator.change.before.cluster))


RULE = Rule(
    "refused-chart-object",
    msg("One object that the API server refuses fails the whole release."),
    release=check,
    beyond_example=("fix",),
)
