"""A change adds a manifest among deployed ones, and no cluster applies it.

Usually a kustomization does not list it. A new directory is reported once. Charts, examples, tests, hidden
directories, files that `.sourceignore` excludes and files that were only moved are left alone.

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
    kind: ConfigMap
    metadata: {name: settings, namespace: default}

Good:

    # apps/kustomization.yaml
    resources:
      - account.yaml
      - settings.yaml
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.guess import is_manifest
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.references.support.blind_spots import blind_spots_of
from bot.core.rules.references.support.census import census_of
from bot.core.rules.references.support.dangling import absences
from bot.core.rules.references.support.unlisted import omissions_of
from bot.core.rules.rule import Rule
from bot.core.source.location import Location, roots_of
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, File, Tree, ancestors, is_within, parent

_NOT_FOR_FLUX = re.compile(
    r"(^|/)[._]|(^|[/._-])(examples?|samples?|tests|docs?|templates?|archived?|disabled|bootstrap)([/._-]|$)"
)


def check(head: Fleet, base: Fleet) -> Iterator[Finding]:
    read = head.files_read
    added = [file for file in _added_manifests(head.tree, base) if file.path not in read]
    if not added or any(blind_spots_of(cluster).is_cut_short for cluster in head.affected):
        return
    deployed = {directory for path in read for directory in ancestors(path)}
    hidden = [gap.hides for cluster in head.summaries for gap in cluster.gaps if gap.hides and gap.hides != ROOT]
    units: dict[str, list[File]] = {}
    for file in added:
        unit = [file.path, *(each for each in ancestors(file.path) if each not in deployed)][-1]
        is_new = unit == file.path or not base.tree.is_directory(unit)
        is_aside = _NOT_FOR_FLUX.search(posixpath.relpath(file.path, parent(unit)))
        if is_new and not is_aside and not any(is_within(file.path, each) for each in hidden):
            units.setdefault(unit, []).append(file)
    head = head.with_affected(head.entries) if units else head
    needed = _needed_files(head) if units else set()
    for unit, found in units.items():
        files = [file for file in found if not _is_excluded(file, head)]
        if files and needed.isdisjoint(file.path for file in files) and (finding := _finding(unit, files, head)):
            yield finding


def _added_manifests(tree: Tree, base: Fleet) -> list[File]:
    new = [file for file in tree.yaml_files() if file.path not in base.tree.files]
    new = [file for file in new if posixpath.basename(file.path) not in FILE_NAMES and is_manifest(file)]
    moved = {file.blob.digest for file in base.tree.yaml_files() if file.path not in tree.files} if new else set()
    return [file for file in new if file.blob.digest not in moved and _first_object(file)]


def _first_object(file: File) -> Location | None:
    return next((root for root in roots_of(file) if root.find("metadata", "name")), None)


def _is_excluded(file: File, fleet: Fleet) -> bool:
    artifacts = {
        each.built.layout.artifact
        for cluster in fleet.affected
        for each in cluster.kustomizations
        if each.built and not each.foreign
    }
    return not any(file.path in artifact.files for artifact in artifacts)


def _needed_files(fleet: Fleet) -> set[str]:
    """Unlisted files that a missing reference already points to."""
    return {
        absence.evidence.unlisted
        for cluster in fleet.affected
        for absence in absences(census_of(cluster).links + census_of(cluster).namespace_links, cluster, fleet)
        if absence.evidence
    }


def _finding(unit: str, files: list[File], fleet: Fleet) -> Finding | None:
    file = min(files, key=lambda each: (FLUX_KUSTOMIZE not in each.text.chars, each.path.count("/"), each.path))
    omissions = (each for cluster in fleet.affected for each in omissions_of(file.path, cluster, fleet.tree))
    omission = next((each for each in omissions if parent(each.kustomization) == parent(unit)), None)
    may_be_read = any(part.may_read_tree for cluster in fleet.affected for part in blind_spots_of(cluster).unseen)
    if (parent(unit) == ROOT or (may_be_read and unit != file.path)) and not omission:
        return None
    kind = (root := _first_object(file)) and root.child("kind")
    return Finding(
        Consequence.MISTAKE,
        msg("{} is new, and no cluster applies it", unit),
        kind.span if kind else Span(file.path),
        notes=(msg("{} does not list it", omission.kustomization),) if omission else (),
        help=msg("list it in a kustomization, or give it a Flux Kustomization"),
        fixes=omission.fixes() if omission else (),
    )


RULE = Rule(
    "undeployed-manifest",
    msg("Flux stays green when a file is left out, so nothing else will tell you."),
    fleet_change=check,
)
