"""What a repository says of a cluster's own Flux."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.flux.objects import Object
from bot.core.source.values import Data, leaves, list_at, mapping_at, text_at, value_at

_NO_REMOTE_BASES = re.compile(r"--no-remote-bases(=(true|True|TRUE|t|T|1))?(?![=\w-])")


@dataclass(frozen=True)
class Installation:
    version: tuple[int, int] | None
    """Major and minor. None if it is not stated, or is a range that follows new releases."""
    no_remote_bases: bool


def read_installation(objects: Sequence[Object], instance: Data) -> Installation:
    """`instance` is the spec of the cluster's FluxInstance, if it has one."""
    controller = next(
        (each for each in objects if (each.kind, each.name) == ("Deployment", "kustomize-controller")), None
    )
    container = mapping_at(controller and controller.data, "spec", "template", "spec", "containers", 0)
    patches = [value for _, value in leaves(list_at(instance, "kustomize", "patches"))]
    flags = [text for text in list_at(container, "args") + patches if isinstance(text, str)]
    locked = value_at(instance, "cluster", "multitenant") is True or any(map(_NO_REMOTE_BASES.search, flags))
    return Installation(_version(objects, container, instance), locked)


def _version(objects: Sequence[Object], container: Data, instance: Data) -> tuple[int, int] | None:
    if stated := value_at(instance, "distribution", "version"):
        found = re.fullmatch(r"[~=v ]*(\d)\.(\d{1,3})(\.[\dx*]+)?", str(stated))
        return (int(found[1]), int(found[2])) if found else None
    # kustomize-controller 1.N belongs to Flux 2.N, and its image is what really runs.
    if found := re.search(r"kustomize-controller:v([01])\.(\d{1,3})\.", text_at(container, "image")):
        return (2, int(found[2])) if found[1] == "1" else (0, int(found[2]))
    layouts = {each.built.layout for each in objects}
    files = {path: file for layout in layouts for path, file in layout.files.items() if "gotk-components" in path}
    for path in sorted(files):
        if header := re.search(r"^# Flux [Vv]ersion: v?(\d)\.(\d{1,3})", files[path].text.chars, re.MULTILINE):
            return int(header[1]), int(header[2])
    return None
