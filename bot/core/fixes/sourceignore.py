"""Why a path is not in an artifact, and how to bring it in."""

from __future__ import annotations

import posixpath

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.artifact.archiver import IGNORE_FILE
from bot.core.message import Message, msg
from bot.core.source.edits import Edit
from bot.core.source.text import Text
from bot.core.source.tree import Tree, is_within, parent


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
