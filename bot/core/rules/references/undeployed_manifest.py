"""A change adds a manifest among deployed ones, and no cluster applies it.

Usually a kustomization does not list it. A new directory is reported once. Charts, examples, tests, hidden
directories, house rules, files that `.sourceignore` excludes, files that were only moved and the directories that an
Argo CD Application names are left alone.

Before:

    # apps/kustomization.yaml
    resources:
      - account.yaml

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap  # <- warning, fixable
    metadata: {name: settings, namespace: default}

Good:

    @@ apps/kustomization.yaml
       - account.yaml
    +  - settings.yaml
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence, Set
from itertools import count, takewhile

from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.file_index import is_manifest
from bot.core.flux.entry.point import Basis
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.flux.trace.origin import written_text
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.references.support.dangling import absences
from bot.core.rules.references.support.refs import namespace_refs_of, refs_of
from bot.core.rules.references.support.unlisted import omissions_of
from bot.core.rules.rule import Rule
from bot.core.settings.read import files_of_settings
from bot.core.source.location import Location, roots_of
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, File, Tree, ancestors, clamp, parent

_ARGO = "argoproj.io/v1alpha1"
_NOT_FOR_FLUX = re.compile(
    r"(^|/)[._]|(^|[/._-])(examples?|samples?|tests|docs?|templates?|archived?|disabled|bootstrap)([/._-]|$)"
)


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    if not (unread := _unread_by_path(head, base)):
        return
    clusters = head.clusters  # slow, so only now that there is something to report
    if any(inventory_of(each).unseen.is_cut_short for each in clusters):
        return
    owners = (each for cluster in clusters for each in cluster.kustomizations)
    artifacts = {each.built.layout.artifact for each in owners if each.built and not each.external}
    needed = _needed_files([file for files in unread.values() for file in files], clusters, head)
    for path, found in unread.items():
        files = [file for file in found if any(file.path in artifact.files for artifact in artifacts)]
        is_unneeded = files and needed.isdisjoint(each.path for each in files)
        if is_unneeded and (finding := _finding(path, files, clusters, head)):
            yield finding


def _unread_by_path(head: Fleet, base: Fleet) -> dict[str, list[File]]:
    """The new manifests that no build reads, each under its own path or that of the new directory that holds it."""
    new = _added_manifests(head.tree, base.tree)
    read, ours = (_files_applied(head, base), files_of_settings(head.tree)) if new else (set(), set())
    if not (added := [file for file in new if file.path not in read and file.path not in ours]):
        return {}
    deployed = {directory for path in read for directory in ancestors(path)}
    hidden = {gap.hides for cluster in head.summaries for gap in cluster.gaps if gap.hides and gap.hides != ROOT}
    hidden |= set(_argo_directories(head.tree)) - deployed
    found: dict[str, list[File]] = {}
    for file in added:
        path = [file.path, *(each for each in ancestors(file.path) if each not in deployed)][-1]
        is_new = path == file.path or not base.tree.is_directory(path)
        is_aside = _NOT_FOR_FLUX.search(posixpath.relpath(file.path, parent(path)))
        if is_new and not is_aside and hidden.isdisjoint((file.path, *ancestors(file.path))) and _first_object(file):
            found.setdefault(path, []).append(file)
    return found


def _argo_directories(tree: Tree) -> Iterator[str]:
    """The paths that Argo CD Applications name. A repository may serve both programs, as during a migration."""
    roots = (root for file in tree.yaml_files() if _ARGO in file.text.chars for root in roots_of(file))
    for root in roots:
        if written_text(root, "apiVersion") == _ARGO and written_text(root, "kind") == "Application":
            listed = takewhile(bool, (root.find("spec", "sources", index) for index in count()))
            paths = (written_text(source, "path") for source in (root.find("spec", "source"), *listed))
            yield from map(clamp, filter(None, paths))


def _files_applied(head: Fleet, base: Fleet) -> Set[str]:
    """The files that count as applied.

    A Flux Kustomization that nothing lists is normally taken to be applied by hand. If the base has no such
    Kustomization, the author more likely forgot to list this one, so the files that only it reads do not count.
    """
    by_hand = {name for name, each in head.entries.items() if each.basis is Basis.BY_HAND}
    if not by_hand or any(each.basis is Basis.BY_HAND for each in base.entries.values()):
        return head.files_read
    return head.files_read - (by_hand - {path for it in head.summaries if it.name not in by_hand for path in it.files})


def _added_manifests(tree: Tree, base: Tree) -> list[File]:
    new = [file for file in tree.yaml_files() if file.path not in base.files]
    new = [file for file in new if posixpath.basename(file.path) not in FILE_NAMES and is_manifest(file)]
    moved = {file.blob.digest for file in base.yaml_files() if file.path not in tree.files} if new else set()
    return [file for file in new if file.blob.digest not in moved]


def _first_object(file: File) -> Location | None:
    return next((root for root in roots_of(file) if root.find("metadata", "name")), None)


def _needed_files(files: Sequence[File], clusters: Sequence[Cluster], fleet: Fleet) -> set[str]:
    """The unlisted files that hold the target of a reference. The rule for that reference reports them instead."""
    words = {word for file in files for word in re.findall(r"[\w.-]+", file.text.chars)}
    needed = set[str]()
    for cluster in clusters:
        dangling = (*refs_of(cluster).dangling, *namespace_refs_of(cluster).dangling)
        named = absences((ref for ref in dangling if ref.target.name in words), cluster, fleet)
        needed.update(each.evidence.unlisted for each in named if each.evidence)
    return needed


def _finding(path: str, files: list[File], clusters: Sequence[Cluster], fleet: Fleet) -> Finding | None:
    file = min(files, key=lambda each: (FLUX_KUSTOMIZE not in each.text.chars, each.path.count("/"), each.path))
    omissions = (each for cluster in clusters for each in omissions_of(file.path, cluster, fleet.tree))
    omission = next((each for each in omissions if parent(each.kustomization) == parent(path)), None)
    unseen = (part for cluster in clusters for part in inventory_of(cluster).unseen.parts)
    if not omission and (parent(path) == ROOT or (path != file.path and any(each.may_read_tree for each in unseen))):
        return None
    kind = (root := _first_object(file)) and root.child("kind")
    if omission:
        notes: tuple[Message, ...] = (msg("{} does not list it", omission.kustomization),)
        advice = msg("add {} to the {} of {}", omission.entry, "resources", omission.kustomization)
    else:
        notes, advice = _how_to_deploy(path, files, clusters)
    return Finding(
        Consequence.MISTAKE,
        msg("{} is new, and no cluster applies it", path),
        kind.span if kind else Span(file.path),
        outcome=msg("Flux will not deploy it"),
        notes=notes,
        help=advice,
        fixes=omission.fixes if omission else (),
    )


def _how_to_deploy(path: str, files: list[File], clusters: Sequence[Cluster]) -> tuple[tuple[Message, ...], Message]:
    """Notes and advice. A directory beside those of clusters is a new cluster, which no other should deploy."""
    siblings = {each.name for each in clusters if each.root.is_cluster and parent(each.name) == parent(path)}
    for file in (each for each in files if siblings and each.path != path):
        for root in roots_of(file):
            written = written_text(root, "spec", "path") or written_text(root, "spec", "sync", "path")
            if written and clamp(written) in siblings:
                note = msg("{} still has the path of another cluster, {}", file.path, written)
                return (note,), msg("if this is a new cluster, set that path to {}", f"./{path}")
    if siblings and files[0].path != path and posixpath.basename(parent(path)) == "clusters":
        note = msg("it stands beside {}, and nothing connects a cluster to it yet", listing(sorted(siblings), 3))
        return (note,), msg("if this is a new cluster, bootstrap Flux on it with the path {}", path)
    return (), msg("list it in a kustomization.yaml that is deployed, or add a Flux Kustomization for it")


RULE = Rule(
    "undeployed-manifest",
    msg("Flux deploys only the files that a kustomization lists, and reports no error for the others."),
    fleet_change=check,
)
