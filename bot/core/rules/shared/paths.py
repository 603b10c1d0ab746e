"""Why a path is not in an artifact, and which one was probably meant."""

from __future__ import annotations

import posixpath
from difflib import get_close_matches

from bot.core.prose import Prose, say
from bot.core.source.tree import ROOT, Tree, is_within


def why_absent(name: str, repository: Tree, artifact: Tree) -> Prose | None:
    if link := next((link for link in sorted(artifact.links) if is_within(name, link)), None):
        return say("{} is a symbolic link, and Flux leaves those out of its archive", link)
    # A generated artifact has names of its own, and holds none of the repository's empty directories.
    if name in repository.files and artifact.is_directory(posixpath.dirname(name) or ROOT):
        return say("it is in Git, but {}, the source's settings or Flux's default patterns exclude it", ".sourceignore")
    return None


def respelt(written: str, name: str, artifact: Tree) -> str | None:
    """`written`, which resolves to the absent `name`, with each wrong segment replaced by the one near it."""
    here, segments = ROOT, written.split("/")
    for segment in name.split("/"):
        choices = {posixpath.basename(child).lower(): child for child in artifact.children(here)}
        exact = posixpath.normpath(f"{here}/{segment}")
        if exact in artifact.files or artifact.is_directory(exact):
            here = exact
            continue
        near = [segment.lower()] if segment.lower() in choices else get_close_matches(segment.lower(), choices, 2, 0.85)
        if len(near) != 1 or segment not in segments:
            return None
        here = choices[near[0]]
        segments[len(segments) - 1 - segments[::-1].index(segment)] = posixpath.basename(here)
    return "/".join(segments)
