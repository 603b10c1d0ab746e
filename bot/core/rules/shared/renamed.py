"""What became of a file or directory that a build misses."""

from __future__ import annotations

import posixpath
from collections import Counter

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.build.layout import FILE_NAMES, Blocker
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.fleet import Failure, Fleet, MissingPath
from bot.core.message import Message, msg
from bot.core.source.location import Location
from bot.core.source.renames import renames
from bot.core.source.tree import ROOT, Tree, clamp, parent


def missing_path_of(failure: Failure) -> str | None:
    """The missing path as the repository spells it, which its artifact may not. None for any other failure."""
    fault = failure.fault
    if failure.owner.external:
        return None
    if isinstance(fault, MissingPath):
        name, artifact = fault.path, fault.artifact
    elif isinstance(fault, BlockedStep) and fault.obstacle.blocker is Blocker.MISSING and failure.owner.built:
        if fault.step and (place := fault.step.location):
            return None if place.file.is_external else clamp(f"{parent(place.file.path)}/{fault.obstacle.entry}")
        name, artifact = fault.obstacle.name, failure.owner.built.layout.artifact
    else:
        return None
    # An artifact whose root is a subdirectory gives all its files one prefix.
    known, file = next(iter(artifact.files.items()), (name, None))
    return file.path.removesuffix(known) + name if file and file.path.endswith(f"/{known}") else name


def follow_rename(
    failure: Failure, place: Location | None, written: str, fleet: Fleet
) -> tuple[Message | None, tuple[Fix, ...]]:
    """A note on what became of the path that is `written` at `place`, and the fix. Neither if it never existed."""
    path = missing_path_of(failure)
    earlier = fleet.earlier(path) if path else None
    if not (path and earlier and (path in earlier.files or earlier.is_directory(path))):
        return None, ()
    if (new := _new_path(path, earlier, fleet.tree)) is None:
        return msg("{} was deleted; once nothing names it, Flux prunes what it held", path), ()
    meant = _respelt(written, path, new)
    return msg("{} was renamed to {}", path, new), fix_of(msg("write {}", meant), rewrite(place, written, meant))


def _new_path(path: str, earlier: Tree, now: Tree) -> str | None:
    """By the likeness of files. A directory goes where most of its files went."""
    wanted = {path} if path in earlier.files else set(earlier.names_below(path))
    removed = [file for name, file in earlier.files.items() if name not in now.files]
    added = [now.files[name] for name in sorted(now.files) if name not in earlier.files]
    became = renames(removed, added, wanted)
    if path in became:
        return became[path].path
    votes = Counter[str]()
    for old, new in became.items():
        inside = old.removeprefix(path)
        # Many kustomization files are alike, so one says less than a manifest does.
        weight = 1 if posixpath.basename(old) in FILE_NAMES else 2
        if (depth := inside.count("/")) <= new.path.count("/"):
            votes[new.path.rsplit("/", depth)[0]] += weight
    first, *rest = votes.most_common(2) or [("", 0)]
    return first[0] if first[1] > max((count for _, count in rest), default=0) else None


def _respelt(written: str, old: str, new: str) -> str:
    """`written` leads to `old`. The result leads from the same directory to `new`, and is spelt in the same manner."""
    relative = posixpath.normpath(posixpath.join(written, posixpath.relpath(f"/{new}", f"/{old}")))
    lead = "./" if written.startswith("./") and not relative.startswith("..") and relative != ROOT else ""
    return lead + relative + "/" * written.endswith("/")
