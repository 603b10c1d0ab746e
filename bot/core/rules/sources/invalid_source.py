"""A source, such as a GitRepository or HelmRepository, is written so that Flux can never fetch it.

No host is asked, so it is found offline too. The facts come from the source of Flux's controllers.

- GitRepository: an `ssh://` URL that keeps the colon of the scp form, the address of a web page, SSH or
  `provider: github` with no `secretRef`, a short commit, a `ref.name` without `refs/`, a `ref.branch` with it.
- OCIRepository, also inside a HelmRelease: a tag, a digest or a capital letter in the URL, a digest without its
  algorithm, a filter that does not compile, Notation with no `secretRef`.
- Both: a `semver` that is no range, and a `tag` that is one.
- HelmRepository: a `type` that disagrees with the URL, a URL that ends in `index.yaml`.
- A chart from a HelmRepository: a version such as `latest`.
- Bucket: an S3 endpoint with a scheme.
- ImageRepository: an image with a scheme or a tag, an exclusion that does not compile.
- FluxInstance: the same faults in the `url` and `ref` of its `sync`, such as `main` for `refs/heads/main`.

A cluster's own source needs no `secretRef` here, since bootstrap may add one outside Git. `lost-cluster` reports a
change that removes it.

Bad:

    # apps/charts.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata: {name: charts, namespace: default}
    spec:
      interval: 1h
      url: oci://registry.example.com/charts  # <- error, fixable

Good:

    @@ apps/charts.yaml
    -  url: oci://registry.example.com/charts
    +  type: oci
    +  url: oci://registry.example.com/charts
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import append_entries, rename_key, set_field
from bot.core.flux.entry.point import DEFAULT_SOURCE
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.instance import has_more_values
from bot.core.flux.misspelt import misread_field
from bot.core.flux.objects import FLUX_SOURCES, Object, Reference
from bot.core.message import msg
from bot.core.model.flux_objects import FLUX_IMAGES
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Effect, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.rules.sources.support import faults
from bot.core.rules.sources.support.faults import Fault
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import Data, Field, dotted, has, holds_unknown, mapping_at, value_at
from bot.core.source.yaml_edits import add_after, add_before

_Check = Callable[[Data], Iterator[Fault]]
_SPEC: Field = ("spec",)
_CHART: Field = ("spec", "chart", "spec")
_CHECKS = (
    (FLUX_SOURCES, "GitRepository", faults.of_git_repository),
    (FLUX_SOURCES, "OCIRepository", faults.of_oci_repository),
    (FLUX_SOURCES, "HelmRepository", faults.of_helm_repository),
    (FLUX_SOURCES, "Bucket", faults.of_bucket),
    (FLUX_IMAGES, "ImageRepository", faults.of_image_repository),
)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for holder, spec, faults_of in chain(_specs(cluster), _syncs(cluster)):
        found = list(faults_of(mapping_at(holder.data, *spec)))
        # A field that seems to be absent may be misspelt or misplaced, and another rule reports that.
        if found and is_applied_here(holder) and not misread_field(holder):
            yield from (_finding(each, holder, spec, fleet) for each in found)


def _specs(cluster: Cluster) -> Iterator[tuple[Object, Field, _Check]]:
    inventory = inventory_of(cluster)
    for group, kind, faults_of in _CHECKS:
        yield from ((source, _SPEC, faults_of) for source in inventory.of_kind(group, kind))
    others = (each for each in inventory.of_kind(FLUX_SOURCES, "GitRepository") if not _is_own(each, cluster))
    yield from ((source, _SPEC, faults.of_git_login) for source in others)
    in_use = set()
    for group, kind, field in ((FLUX_HELM, "HelmRelease", _CHART), (FLUX_SOURCES, "HelmChart", _SPEC)):
        for holder in inventory.of_kind(group, kind):
            source = Reference.read(value_at(holder.data, *field, "sourceRef"), holder.namespace)
            if value_at(holder.data, "spec", "chart", "kind") == "OCIRepository":
                yield holder, field, faults.of_oci_repository
            elif source.kind == "HelmRepository":
                in_use.add(source)
                yield holder, field, faults.of_chart
    # Flux does not look at a HelmRepository of type `oci` until a chart is taken from it.
    repositories = inventory.of_kind(FLUX_SOURCES, "HelmRepository")
    yield from ((each, _SPEC, faults.of_registry) for each in repositories if each.reference in in_use)


def _syncs(cluster: Cluster) -> Iterator[tuple[Object, Field, _Check]]:
    declared, made = cluster.installation.declared, cluster.installation.operated
    if declared and made and made.is_exact and not has_more_values(declared.holder):
        for source, (_, kind, faults_of) in product(made.root, _CHECKS):
            if source.get("kind") == kind:
                yield declared.holder, (*declared.field, "sync"), partial(_of_sync, source, faults_of)


def _of_sync(source: Data, faults_of: _Check, sync: Data) -> Iterator[Fault]:
    """The faults of the source that the Flux Operator makes from `sync`, except in values that a patch replaced."""
    spec = mapping_at(source, "spec")
    for fault in () if holds_unknown(sync.get("kind")) else faults_of(spec):
        key = "ref" if fault.field[0] == "ref" else "url"
        if value_at(spec, *fault.field) == sync.get(key):
            # The operator always writes a `ref`, so no fix needs to add one, and each writes a single value.
            values = tuple(((key,), value) for _, value in fault.values)
            yield fault._replace(field=(key,), values=values, meant_key="", help=fault.help if values else None)


def _is_own(source: Object, cluster: Cluster) -> bool:
    """Whether Flux fetches this repository through the source. Bootstrap may give that one a login outside Git."""
    is_bootstrapped = source.printed.origin.endswith("gotk-sync.yaml")
    return is_bootstrapped or source.reference in (cluster.root.source, DEFAULT_SOURCE)


def _finding(fault: Fault, holder: Object, spec: Field, fleet: Fleet) -> Finding:
    field = (*spec, *fault.field)
    place = at_field(holder, field, fleet)
    return Finding(
        Consequence.NOT_READY,
        msg("{} {}", holder.title, fault.problem),
        place,
        holder.owner,
        holder.id,
        dotted(tuple(step for step in fault.field if isinstance(step, str))),
        outcome=msg("Flux will fetch nothing for {}", holder.title),
        flux_says=fault.flux_says,
        help=fault.help or msg("correct {}", dotted(fault.field)),
        fixes=partial(_fixes, fault, holder, spec, fleet),
        doubts=(fault.doubt,) if fault.doubt else (),
        effects=(Effect(holder.id, place),),  # hides the online finding that the revision does not exist
    )


def _fixes(fault: Fault, holder: Object, spec: Field, fleet: Fleet) -> tuple[Fix, ...]:
    if not (fault.help and (fault.values or fault.meant_key)):
        return ()
    written = fleet.locate.written(holder, (*spec, *fault.field))
    if written is None:
        return ()
    edits: list[Edit | None] = [rename_key(written, fault.meant_key)] if fault.meant_key else []
    for field, value in fault.values:
        if has(holder.data, (*spec, *field)):
            edits.append(set_field(holder, (*spec, *field), value, fleet))
        elif len(field) == 1:
            edits.append(add_before(written, str(field[0]), value) or add_after(written, str(field[0]), value))
        else:
            edits.append(_add_ref(written, str(field[1]), value))
    return fix_of(fault.help, *edits, changes=[holder], adds_objects=True)


def _add_ref(url: Location, form: str, value: str) -> Edit | None:
    return append_entries(url.parent, {"ref": {form: value}}) if url.parent and not url.parent.child("ref") else None


RULE = Rule(
    "invalid-source",
    msg("Flux deploys nothing from a source that it cannot fetch."),
    cluster=check,
)
