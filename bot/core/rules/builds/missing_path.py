"""A Flux Kustomization's `spec.path` is not a directory of its source.

Where that is another source, and a merge here may publish the directory to it, it is a warning.

A directory whose manifests are all excluded from the source still exists. Flux then applies nothing and prunes
everything, which is a warning.

Bad:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./apps  # <- error, fixable
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}

    # app/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./app
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.entry.guess import is_manifest
from bot.core.flux.entry.own_source import source_of
from bot.core.flux.fleet import Cluster, Failure, Fleet, MissingPath
from bot.core.flux.objects import Kustomization
from bot.core.kube.schemas.releases import Certainty
from bot.core.message import Message, msg
from bot.core.model.counterparts import counterparts
from bot.core.model.flux_objects import is_suspended, owner_id
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.edits import rewrite
from bot.core.rules.shared.paths import is_excluded, let_in, respelt, why_absent
from bot.core.rules.shared.renamed import follow_rename
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, clamp
from bot.core.source.values import text_at

_FLUX_SAYS = "kustomization path not found: stat {}: no such file or directory"
_HELP = msg("correct the path, or add the directory; Git keeps no empty one")


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    missing, owner = failure.fault, failure.owner
    if not isinstance(missing, MissingPath):
        return
    place = fleet.locate.spec(owner, ("spec", "path"))
    is_file = missing.path in missing.artifact.files
    repository = Tree() if owner.foreign else fleet.tree
    reason = msg("it is a file") if is_file else why_absent(missing.path, repository, missing.artifact)
    notes, is_certain = [reason] if reason else [], True
    if owner.foreign:
        notes.append(msg("its source is {}, at {}", owner.foreign.source.title, owner.foreign.revision))
        if fleet.tree.is_directory(missing.path):
            notes.append(msg("this repository has the directory; the source may be made from it, or be the wrong one"))
            is_certain = False
    written = place.scalar.text if place and place.scalar else ""
    meant = None if reason or "$" in written else respelt(written, ROOT, list(missing.artifact.directories))
    fate, followed = (None, ()) if reason or "$" in written else follow_rename(failure, place, written, fleet)
    yield Finding(
        Consequence.FAILURE if is_certain else Consequence.MISTAKE,
        _message(owner.name, missing.path),
        span_of(place, owner),
        owner,
        owner.id,
        flux_says=_FLUX_SAYS.format(missing.path),
        notes=(*notes, *filter(None, [fate])),
        help=_HELP,
        fixes=followed + fix_of(msg("write {}", meant or ""), rewrite(place, written, meant)),
    )


def check_excluded(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner in cluster.kustomizations:
        if not owner.built or owner.foreign or owner.built.layout.files:
            continue
        directory, artifact = owner.built.layout.directory, owner.built.layout.artifact
        names = (name for name in fleet.tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        inside = [name for name in names if is_manifest(fleet.tree.files[name])]
        if any(is_excluded(path, fleet.tree, artifact) for path in inside):
            yield Finding(
                Consequence.MISTAKE,
                msg("every manifest in {} is excluded from the source, so {} applies nothing", directory, owner.name),
                span_of(fleet.locate.spec(owner, ("spec", "path")), owner),
                owner,
                owner.id,
                fixes=let_in(directory, fleet.tree),
            )


def check_change(head: Fleet, base: Fleet) -> Iterator[Finding]:
    """Where the source is only taken to be this repository, the base shows that it is: the path was here."""
    for old, new in counterparts(head, base):
        if not old or not new or new.root.source_certainty is Certainty.STATED:
            continue
        was_built = {each.id: each.source for each in old.kustomizations if _is_built_from_here(each)}
        walked = {each.id for each in new.kustomizations if not each.is_assumed}
        earlier = {each.id for each in old.objects}
        for each in new.objects:
            if not each.is_flux_kustomization or each.in_doubt or owner_id(each) in walked or is_suspended(each):
                continue
            source, written = source_of(each), text_at(each.data, "spec", "path")
            path = clamp(f"{new.root.entry.artifact_root}/{written}")
            if source not in (old.root.source, new.root.source) or "$" in written or head.tree.is_directory(path):
                continue
            place = head.locate.field(each, ("spec", "path"))
            meant = respelt(written, new.root.entry.artifact_root, list(head.tree.directories))
            is_lost = was_built.get(owner_id(each)) == source
            if is_lost or (meant and each.id not in earlier):
                yield Finding(
                    Consequence.FAILURE if is_lost and source.kind == "GitRepository" else Consequence.MISTAKE,
                    _message(each.name, path),
                    span_of(place, each),
                    each.owner,
                    each.id,
                    outcome=msg("{} will never become ready", each.title),
                    flux_says=_FLUX_SAYS.format(clamp(written)),
                    notes=(msg("{} is taken to be this repository", str(source)),),
                    help=_HELP,
                    fixes=fix_of(msg("write {}", meant or ""), rewrite(place, written, meant), changes=[each]),
                )


def _is_built_from_here(owner: Kustomization) -> bool:
    return bool(owner.built and owner.built.layout.directory != ROOT and not owner.foreign and not owner.is_assumed)


def _message(name: str, path: str) -> Message:
    return msg("Kustomization {} builds {}, and there is no such directory", name, path)


RULE = Rule(
    "missing-path",
    msg("Flux builds from an archive of the repository, not from a checkout."),
    failure=check,
    cluster=check_excluded,
    fleet_change=check_change,
)
