"""A change edits a Helm chart in Git, or one of its `valuesFiles`, but not its version. Flux will not deploy the edit.

By default Flux packages such a chart again only when its version changes. It is reported only if the edit changes what
a release renders. With `reconcileStrategy: Revision`, every commit is deployed.

Before:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/templates/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data:
      greeting: hello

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

Bad:

    @@ charts/web/templates/settings.yaml
    -  greeting: hello
    +  greeting: welcome  # <- warning

Good:

    @@ charts/web/Chart.yaml
    -version: 1.0.0
    +version: 1.0.1
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.helm.release import Release
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.rules.finding import Consequence, Finding, Place, at_field
from bot.core.rules.rule import Rule
from bot.core.source.alignment import line_diff
from bot.core.source.text import Span
from bot.core.source.tree import File

_ALWAYS = "reconcileStrategy: Revision"


def check(change: ClusterChange) -> Iterator[Finding]:
    for release in change.after.cluster.releases:
        if not (release.prepared and (earlier := change.earlier_release(release)) and _is_kept(release, earlier)):
            continue
        declaration = release.declaration
        yield Finding(
            Consequence.MISTAKE,
            msg("Flux will not deploy this edit, since chart {} keeps version {}", release.chart, release.version),
            _place(release, earlier, change),
            declaration.owner,
            declaration.id,
            release.chart,
            outcome=msg("{} will keep running the chart without this edit", declaration.title),
            help=msg("raise the version in {}, or set {} in {}", "Chart.yaml", _ALWAYS, release.wanted.holder.title),
            merge_key=release.chart,
        )


def _is_kept(release: Release, earlier: Release) -> bool:
    """Whether Flux keeps the earlier package, although the new one would render something else."""
    wanted, old, new = release.wanted, earlier.prepared, release.prepared
    if not (old and new) or old is new or wanted.reference.kind not in ("GitRepository", "Bucket"):
        return False
    # Any edit of the HelmChart's spec makes Flux package it again.
    is_same = wanted.spec == earlier.wanted.spec and wanted.holder.id == earlier.wanted.holder.id
    if not is_same or wanted.follows_revision or release.doubt or "$" in str(wanted.spec.get("reconcileStrategy")):
        return False
    if (old.parts[0].name, old.version) != (new.parts[0].name, new.version) or old.digest == new.digest:
        return False
    has_same_values = earlier.values.data == release.values.data
    kept = earlier if has_same_values or not earlier.with_values else earlier.with_values(release.values.data)
    return release.objects is not None and _output(kept) != _output(release)


def _output(release: Release) -> object:
    return [each.data for each in release.objects or ()], release.crds, release.first_crds


def _place(release: Release, earlier: Release, change: ClusterChange) -> Place:
    """The first edited line, in a file that helm surely reads if there is one."""
    before = {each.path: each for each in _own_files(earlier)}
    edited = [
        it for it in _own_files(release) if it.path not in before or before[it.path].blob.digest != it.blob.digest
    ]
    if not edited:
        return at_field(*release.wanted.pin, change.after.fleet)
    file = max(
        edited, key=lambda it: ("/templates/" in f"/{it.path}", it in release.default_files, it.path.endswith("ml"))
    )
    edits = line_diff(before[file.path], file).edits if file.path in before else []
    line = max(min(edits[0].new.start + 1 if edits else 1, len(file.text.lines)), 1)
    return Span(file.path, file.text.start_of(line), file.text.end_of(line))


def _own_files(release: Release) -> list[File]:
    files = (*release.files.values(), *release.values_files)
    return [each for each in files if not each.derived and not each.is_external]


RULE = Rule(
    "unchanged-chart-version", msg("Flux packages a chart in Git again only when its version changes."), change=check
)
