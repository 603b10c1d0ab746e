"""A file that Flux takes for a manifest lacks `apiVersion`, `kind` or `metadata.name`.

Where `spec.path` has no kustomization.yaml, Flux takes in every YAML file below it, Helm values and charts too. The fix
then adds a kustomization.yaml that lists the manifests. In a real manifest it repairs a misindented or misspelt key.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

    # apps/values.yaml
    replicaCount: 2  # <- error, fixable

Good:

    # apps/kustomization.yaml
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - account.yaml
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.misindents import misindent_in_manifest
from bot.core.fixes.shared_edits import rename_key
from bot.core.flux.build.layout import RESOURCE_FIELDS, Layout, Step
from bot.core.flux.build.result import FailedStep
from bot.core.flux.entry.file_index import is_manifest
from bot.core.flux.fleet import Failure, Fleet, RefusedObject, Stage
from bot.core.message import listing, msg
from bot.core.rules.finding import Finding, build_error
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import dump
from bot.core.source.tree import clamp, is_within, parent
from bot.core.source.values import Field, dotted, mapping_at, text_at, value_at
from bot.core.suggest import closest

_REFUSAL = re.compile("missing Resource metadata|missing kind in object|missing metadata.name|wrong node kind")
_IDENTITY: tuple[Field, ...] = (("kind",), ("metadata",), ("metadata", "name"), ("apiVersion",))


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    fault, built = failure.fault, failure.owner.built
    if isinstance(fault, RefusedObject) and fault.stage is Stage.IDENTITY:
        if origin := fleet.locate.origin(fault.object):
            yield _incomplete(origin, ("apiVersion",), fault.message, failure, fleet)
        return
    if not (isinstance(fault, FailedStep) and (step := fault.step) and built and _REFUSAL.search(fault.message)):
        return
    for name in step.reads if step.field in RESOURCE_FIELDS else ():
        for root in roots_of(built.layout.artifact.files[name]):
            data = to_data(root.node)
            lacking = [field for field in _IDENTITY if _is_lacking(data, field)]
            if data in (None, {}) or not lacking or text_at(data, "kind").endswith("List"):
                continue
            if miscased := _miscased(root, fault.message, failure):
                yield miscased
            elif sum(len(field) == 1 for field in lacking) < 2:
                yield _incomplete(root, lacking[0], fault.message, failure, fleet)
            else:
                yield _other_yaml(root, step, built.layout, fault.message, failure)
                break


def _is_lacking(data: object, field: Field) -> bool:
    value = value_at(data, *field)
    return value in (None, "") or (field != ("metadata",) and isinstance(value, dict | list))


def _miscased(root: Location, said: str, failure: Failure) -> Finding | None:
    """A manifest with several keys such as `ApiVersion` and `Kind` would otherwise be reported as no manifest."""
    entries = {key: root.child(key, any_case=True) for key in ("apiVersion", "kind", "metadata")}
    wrong = {key: entry for key, entry in entries.items() if entry and not root.child(key)}
    if len(wrong) < 2 or not all(entries.values()):
        return None
    message = msg("this manifest has no {}: the case of a key matters", listing(wrong))
    edits = (rename_key(entry, key) for key, entry in wrong.items())
    finding = build_error(failure.owner, message, min(each.key_span for each in wrong.values()), flux_says=said)
    advice = msg("write {}", listing(wrong))
    return replace(finding, help=advice, fixes=fix_of(advice, *edits))


def _incomplete(root: Location, lacking: Field, said: str, failure: Failure, fleet: Fleet) -> Finding:
    data, holder = to_data(root.node), root.nearest(lacking)
    name = f"{text_at(data, 'kind')}/{text_at(data, 'metadata', 'name')}"
    message = msg("{} must be text" if value_at(data, *lacking) else "this manifest has no {}", dotted(lacking))
    finding = build_error(failure.owner, message, holder.span, name, said)
    finding = replace(finding, help=msg("set {} to a string", dotted(lacking)))
    keys = [key for key in mapping_at(data, *lacking[:-1]) if key not in ("namespace", lacking[-1])]
    meant = str(lacking[-1])
    if (near := closest(meant, keys, 0.7)) and (misspelt := holder.child(near)):
        fixes = fix_of(msg("write {}", meant), rename_key(misspelt, meant))
        return replace(finding, place=misspelt.key_span, fixes=fixes)
    if misindent := misindent_in_manifest(holder, fleet.cluster_of(failure.owner).catalog, _IDENTITY):
        message = msg("{}, so {}", misindent.what, message)
        return replace(finding, message=message, place=misindent.span, fixes=misindent.fixes)
    return finding


def _other_yaml(root: Location, step: Step, layout: Layout, said: str, failure: Failure) -> Finding:
    is_chart = f"/{step.reads[0]}".endswith("/Chart.yaml")
    message = msg("this is a Helm chart, not a manifest") if is_chart else msg("this is not a Kubernetes manifest")
    finding = build_error(failure.owner, message, root.span, flux_says=said)
    if not step.is_scanned:
        return replace(finding, help=msg("remove it from {} in the kustomization", step.field))
    return replace(
        finding,
        flux_says=f"failed to decode Kubernetes YAML from {step.reads[0]}: {_REFUSAL.findall(said)[0]}",
        notes=(msg("{} has no kustomization.yaml, so Flux deploys every YAML file below it", layout.directory),),
        help=msg("move it, exclude it in {}, or list the manifests in a kustomization.yaml", ".sourceignore"),
        fixes=() if is_chart else _list_manifests(root, parent(step.reads[0]), layout),
    )


def _list_manifests(root: Location, directory: str, layout: Layout) -> tuple[Fix, ...]:
    scanned = [step for step in layout.steps if step.is_scanned]
    names = [step.enters or step.reads[0] for step in scanned if step.enters or step.reads]
    kept = [name for name in names if name not in layout.artifact.files or is_manifest(layout.artifact.files[name])]
    resources = [posixpath.relpath(f"/{name}", f"/{directory}") for name in kept if is_within(name, directory)]
    text = dump({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources})
    path = clamp(f"{parent(root.file.path)}/kustomization.yaml")
    return fix_of(msg("list the manifests in a new {}", path), Edit(path, 0, 0, text))


RULE = Rule("not-a-manifest", msg("One such file holds up all that is deployed with it."), failure=check)
