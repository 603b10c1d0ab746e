"""The files of a checkout that a build needs, and that a commit would lack: a forgotten `git add`, or a .gitignore.

The analysis has noted each name that it probed and each directory that it listed, so only those are looked up on disk.
If any is there, the tree is analysed again with it. A finding that then disappears is blamed on the missing file.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from bot.core.analysis.report import NotInGit
from bot.core.analysis.tree_result import FindingGroup
from bot.core.errors import PrefluxError
from bot.core.flux.build.layout import FILE_NAMES
from bot.core.flux.entry.file_index import is_manifest
from bot.core.message import Message, listing, msg
from bot.core.rules.finding import Finding
from bot.core.source.directory import files_outside_git
from bot.core.source.read_tracker import Dependencies
from bot.core.source.tree import ROOT, YAML_SUFFIXES, File, Tree, ancestors, clamp, is_within


def left_out(checkout: Path, tree: Tree, asked: Dependencies) -> dict[str, File]:
    """The files on disk that `tree` lacks, where a build looked for them or scans for manifests."""
    absent = (it for it in (asked.probed | asked.read) - tree.files.keys() if not tree.is_directory(it))
    named = {name for name in absent if os.path.lexists(f"{checkout}/{name}") and name == clamp(name)}
    scanned = {name for directory in asked.listed for name in _children_on_disk_only(checkout, directory, tree)}
    if not (names := (named | scanned) - tree.links):
        return {}
    try:
        files = files_outside_git(checkout, sorted(names))
        wanted = {name for name in files if name in named or not named.isdisjoint(ancestors(name))}
        # A scan takes a directory with a kustomization whole, and of other files only the manifests.
        wholes = [posixpath.dirname(name) for name in files if posixpath.basename(name) in FILE_NAMES]
        return {
            name: file
            for name, file in files.items()
            if name in wanted
            or any(is_within(name, each) for each in wholes)
            or (name.endswith(YAML_SUFFIXES) and is_manifest(file))
        }
    except PrefluxError:  # what Git does not hold must not cost the verdict, however large or unreadable it is
        return {}


def _children_on_disk_only(checkout: Path, directory: str, tree: Tree) -> Iterator[str]:
    lead = "" if directory == ROOT else f"{directory}/"
    with suppress(OSError, ValueError):
        names = {lead + each.name for each in os.scandir(f"{checkout}/{lead}") if each.name != ".git"}
        for name in names.difference(tree.children(directory)):
            if name.endswith(YAML_SUFFIXES) or (checkout / name).is_dir():
                yield name


def with_advice(
    groups: Sequence[FindingGroup], with_files: Sequence[FindingGroup], files: Sequence[NotInGit]
) -> list[FindingGroup]:
    """A finding that the files would clear advises adding them. It loses its fixes, which would edit correct text."""
    before, staying = ({each.identity for group in side for each in group} for side in (groups, with_files))
    # If the files break a build, what follows from its objects may merely be hidden.
    may_hide = any(each.stops_build and each.identity not in before for group in with_files for each in group)

    def is_cleared(finding: Finding) -> bool:
        return finding.identity not in staying and (finding.hook in ("failure", "release") or not may_hide)

    def advised(finding: Finding) -> Finding:
        return replace(finding, help=_advice(finding, files), notes=(), example="", fixes=())

    return [tuple(map(advised, group)) if any(map(is_cleared, group)) else group for group in groups]


def _advice(finding: Finding, files: Sequence[NotInGit]) -> Message:
    own = posixpath.basename(clamp(finding.field))
    files = [each for each in files if own in each.path.split("/")] or files
    names = listing([each.path for each in files], 3)
    if any(each.is_ignored for each in files):
        return msg("Git ignores {}, so Flux will never get it; change the {} if it belongs in Git", names, ".gitignore")
    return msg("add {} to Git", names)
