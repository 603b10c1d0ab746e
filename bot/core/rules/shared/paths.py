"""Why a path is not in an artifact, and which one was probably meant."""

from __future__ import annotations

import posixpath
from difflib import SequenceMatcher, get_close_matches

from bot.core.flux.artifact.ignore import IGNORE_FILE
from bot.core.message import Message, msg
from bot.core.rules.finding import Fix, fix_of
from bot.core.source.edits import Edit
from bot.core.source.text import Text
from bot.core.source.tree import Tree, clamp, is_within, parent

_LIKENESS = 0.8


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
    """Add a pattern that brings a file or directory back to the .sourceignore that has the last word on it."""
    above = [
        path for path in repository.files if posixpath.basename(path) == IGNORE_FILE and is_within(name, parent(path))
    ]
    path = max(above, key=len, default=IGNORE_FILE)
    text = repository.files[path].text if above else Text("")
    ending = text.ending_near(len(text.lines))
    pattern = "!/" + posixpath.relpath(f"/{name}", f"/{parent(path)}") + "/" * repository.is_directory(name)
    line = ending * (not text.chars.endswith("\n") and bool(text.chars)) + pattern + ending
    title = msg("add {} to {}", pattern, path)
    if not above:
        title = msg("{}, which also turns off Flux's default patterns", title)
    return fix_of(title, Edit(path, len(text.chars), len(text.chars), line), adds_objects=True)


def respelt(written: str, directory: str, choices: list[str]) -> str | None:
    """The one among `choices` that `written`, a path from `directory`, nearly names. It is spelt in the same manner."""
    name = clamp(f"{directory}/{written}")

    def likeness(choice: str) -> float:
        """Of the parts that differ, since long common directories would make anything look near."""
        ours, theirs = name.lower().split("/"), choice.lower().split("/")
        parts = ("/".join(part for part in one if part not in other) for one, other in ((ours, theirs), (theirs, ours)))
        first, second = (part.removesuffix(".yaml").removesuffix(".yml") for part in parts)
        return SequenceMatcher(None, first, second).ratio()

    same_name = [choice for choice in choices if posixpath.basename(choice) == posixpath.basename(name)]
    ranked = sorted(get_close_matches(name, choices, 5, 0.5), key=likeness, reverse=True)
    near = [choice for choice in ranked if likeness(choice) >= _LIKENESS]
    if len(near) > 1 and likeness(near[0]) == likeness(near[1]):
        return None
    if not (meant := near[:1] or (same_name if len(same_name) == 1 and "/" in written.removeprefix("./") else [])):
        return None
    relative = posixpath.relpath(f"/{meant[0]}", f"/{directory}")
    lead = "./" if written.startswith("./") and not relative.startswith("..") else ""
    return lead + relative + "/" * written.endswith("/")
