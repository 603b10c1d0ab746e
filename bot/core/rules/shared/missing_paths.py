"""Why a build misses a file or directory: Flux left it out of the artifact, or it was renamed or deleted."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.artifact.archiver import IGNORE_FILE
from bot.core.flux.build.layout import FILE_NAMES, Blocker
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.fleet import Failure, Fleet, MissingPath
from bot.core.message import Message, msg
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.renames import renames
from bot.core.source.text import Text
from bot.core.source.tree import ROOT, Tree, clamp, is_within, parent
from bot.core.suggest import nearest_path, spelt_like


def why_absent(name: str, repository: Tree, artifact: Tree) -> Message | None:
    if link := next((link for link in sorted(artifact.links) if is_within(name, link)), None):
        return msg("{} is a symbolic link, and Flux leaves those out of its archive", link)
    if is_excluded(name, repository, artifact):
        return msg("it is in Git, but {}, the source's settings or Flux's default patterns exclude it", IGNORE_FILE)
    return None


def is_excluded(name: str, repository: Tree, artifact: Tree) -> bool:
    # A generated artifact has names of its own, and holds none of the repository's empty directories.
    return name in repository.files and name not in artifact.files and artifact.is_directory(parent(name))


def let_in(name: str, repository: Tree) -> tuple[Fix, ...]:
    """Add a pattern that brings a file or directory back to the nearest .sourceignore above it."""
    ignore_files = (path for path in repository.files if posixpath.basename(path) == IGNORE_FILE)
    above = [path for path in ignore_files if is_within(name, parent(path))]
    path = max(above, key=len, default=IGNORE_FILE)
    text = repository.files[path].text if above else Text("")
    ending = text.ending_near(len(text.lines))
    pattern = "!/" + posixpath.relpath(f"/{name}", f"/{parent(path)}") + "/" * repository.is_directory(name)
    line = ending * (not text.chars.endswith("\n") and bool(text.chars)) + pattern + ending
    title = msg("add {} to {}", pattern, path)
    if not above:
        title = msg("{}, which also turns off Flux's default patterns", title)
    return fix_of(title, Edit(path, len(text.chars), len(text.chars), line), adds_objects=True)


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
        return msg("{} was deleted; once nothing names it, Flux deletes the objects that it held", path), ()
    old_to_new = posixpath.relpath(f"/{new}", f"/{path}")
    meant = spelt_like(written, posixpath.normpath(posixpath.join(written, old_to_new)))
    return msg("{} was renamed to {}", path, new), fix_of(msg("write {}", meant), rewrite(place, written, meant))


def may_be_meant(path: str, choices: Iterable[str], cluster: str) -> list[str]:
    """Leaves out the cluster's own directory, and other clusters' paths: `apps/eu2` is no typo of `apps/eu1`."""
    own, others = posixpath.basename(cluster), (each for each in choices if each != cluster)
    return [each for each in others if own in each.split("/") or own not in path.split("/")]


def nearest_meant(written: str, directory: str, choices: list[str], base: Tree | None) -> tuple[str | None, Message]:
    """The path that was meant, and a title for writing it.

    `base` is given if the path is new, and so may be right and only lack its file. A file that the base already had
    must then match more closely than one that the change adds.
    """
    meant = nearest_path(written, directory, choices)
    name = clamp(f"{directory}/{meant}")
    if not (meant and base and (name in base.files or base.is_directory(name))):
        return meant, msg("write {}", meant or "")
    meant = nearest_path(written, directory, choices, may_have_moved=False)
    return meant, msg("write {}, unless {} is new and was not committed", meant or "", written)


def _is_newly_written(place: Location, written: str, fleet: Fleet) -> bool:
    """Whether the change brings this path to its file. With nothing to compare with, that is not known."""
    if place.file.is_external or (earlier := fleet.earlier(place.file.path)) is None:
        return False
    old, outside_comments = earlier.files.get(place.file.path), rf"(?m)^[^#\n]*(?<![\w./-]){re.escape(written)}"
    return not (old and re.search(rf"{outside_comments}(?![\w./-])", old.text.chars))


def not_committed(failure: Failure, place: Location, written: str, fleet: Fleet) -> Message | None:
    """Advice for a missing path whose file was probably left out of a commit: the path is new, or never existed."""
    path = missing_path_of(failure)
    if _is_newly_written(place, written, fleet):
        evidence = msg("this change names {} but does not bring it", written)
    elif path and fleet.earlier(path) is None and fleet.earlier(ROOT):
        evidence = msg("no commit here has {}", written)
    else:
        return None
    return msg("{}, so it was probably not committed; add it with {}, or else correct the path", evidence, "git add")


def gone_from_base(failure: Failure, merge_base: Tree, tip: Tree) -> Message | None:
    """Advice for a missing path that was there when the change began, and that the base branch has since removed."""
    if not (path := missing_path_of(failure)):
        return None
    before, now = (path in tree.files or tree.is_directory(path) for tree in (merge_base, tip))
    if now or not before:
        return None
    if new := _new_path(path, merge_base, tip):
        return msg("the base branch has since moved {} to {}; merge it into yours, and name the new path", path, new)
    return msg("the base branch has since deleted {}; merge it into yours, then bring that back or do without it", path)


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
