"""What a repository says of a cluster's own Flux."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from bot.core.flux.objects import FLUX_SOURCES, Object
from bot.core.prose import Prose, say
from bot.core.schemas.releases import FLUX
from bot.core.settings.model import Stated
from bot.core.source.values import Data, list_at, mapping_at, text_at, value_at

_OUR_KUSTOMIZE = "5.8.1"
_EMBEDDED_KUSTOMIZE = [
    ((2, 8), "5.8.1"), ((2, 7), "5.7.1"), ((2, 5), "5.6.0"), ((2, 4), "5.4.3"),
    ((2, 3), "5.4.0"), ((2, 2), "5.3.0"), ((2, 0), "5.0.3"),
]  # fmt: skip
_CONTROLLERS = ("kustomize-controller", "helm-controller", "notification-controller", "image-reflector-controller")
_FLUX_RELEASE = re.compile(r"/fluxcd/(?:flux-manifests|flux2)(?:[/.].*?)?(?:\?ref=|/download/)v(\d)\.(\d{1,3})\.")
_FLAG = re.compile(r"--([a-z-]+)(?:=([^\s\"']*))?")
_TRUE = ("", "1", "t", "true")
_LOCKDOWN = {"no-remote-bases": "true", "no-cross-namespace-refs": "true"}


class Installation(Struct, frozen=True):
    version: tuple[int, int] | None
    """Major and minor. None if it is not stated, or is a range that follows new releases."""
    flags: Mapping[str, Mapping[str, str]]
    """Each controller's flags, without their dashes, as far as the repository shows them."""
    kubernetes: tuple[int, int] | None = None
    """None unless the settings state it."""
    newest_flux: tuple[int, int] = FLUX.newest
    helm_controller: tuple[int, int, int] | None = None
    """Its full version, where Git shows its image or the patch release of Flux."""

    def is_on(self, controller: str, flag: str) -> bool:
        return self.flags.get(controller, {}).get(flag, "false").lower() in _TRUE

    def gate(self, controller: str, name: str) -> bool | None:
        """A feature gate, or None if it is left at its default."""
        values = re.findall(rf"\b{name}=(\w+)", self.flags.get(controller, {}).get("feature-gates", ""))
        return values[-1].lower() in _TRUE if values else None


def read_installation(objects: Sequence[Object], instance: Data, stated: Stated) -> Installation:
    """`instance` is the spec of the cluster's FluxInstance, if it has one."""
    containers = {
        each.name: mapping_at(each.data, "spec", "template", "spec", "containers", 0)
        for each in objects
        if each.kind == "Deployment" and each.name in _CONTROLLERS
    }
    flags = {name: _flags(name, containers.get(name, {}), instance) for name in _CONTROLLERS}
    version = stated.flux or _version(objects, containers.get("kustomize-controller", {}), instance)
    helm_controller = _helm_controller(objects, containers.get("helm-controller", {}), instance, version)
    return Installation(version, flags, stated.kubernetes, stated.newest_flux, helm_controller)


def _helm_controller(
    objects: Sequence[Object], container: Data, instance: Data, flux: tuple[int, int] | None
) -> tuple[int, int, int] | None:
    if image := re.search(r"helm-controller:v(1)\.(\d{1,3})\.(\d{1,3})", text_at(container, "image")):
        return (1, int(image[2]), int(image[3])) if flux in (None, (2, int(image[2]) + 3)) else None
    files = (file for each in objects for path, file in each.built.layout.files.items() if "gotk-components" in path)
    header = next((file.text.chars for file in files), "")
    patch = re.fullmatch(r"[=v]*2\.8\.([0-8])", text_at(instance, "distribution", "version")) or re.search(
        r"^# Flux Version: v2\.8\.([0-8])$", header, re.MULTILINE
    )
    return (1, 5, (0, 1, 2, 3, 3, 3, 4, 4, 5)[int(patch[1])]) if patch and flux == (2, 8) else None


def other_kustomize(installation: Installation, cluster: str) -> list[Prose]:
    """A note, if the cluster's Flux does not embed the kustomize that preflux runs."""
    if installation.version is None:
        return []
    embedded = next((its for first, its in _EMBEDDED_KUSTOMIZE if installation.version >= first), "an older one")
    if embedded == _OUR_KUSTOMIZE and installation.version <= FLUX.newest:
        return []
    embedded = embedded if installation.version <= FLUX.newest else "perhaps a newer one"
    runs = say("{} runs Flux {}.{}", cluster, *installation.version)
    return [
        say("{}, whose kustomize is {}; preflux builds with {}", runs, Prose((embedded,)), Prose((_OUR_KUSTOMIZE,)))
    ]


def _flags(controller: str, container: Data, instance: Data) -> dict[str, str]:
    texts = [argument for argument in list_at(container, "args") if isinstance(argument, str)]
    for patch in list_at(instance, "kustomize", "patches"):
        target = text_at(patch, "target", "name")
        if not target or controller in target or ".*" in target:
            texts += [
                line.partition(" #")[0] for line in text_at(patch, "patch").split("\n") if line.strip()[:1] != "#"
            ]
    flags = dict(_LOCKDOWN) if value_at(instance, "cluster", "multitenant") is True else {}
    for name, value in _FLAG.findall(" ".join(texts)):
        flags[name] = f"{flags[name]},{value}" if name == "feature-gates" and name in flags else value
    return flags


def _version(objects: Sequence[Object], container: Data, instance: Data) -> tuple[int, int] | None:
    if stated := value_at(instance, "distribution", "version"):
        found = re.fullmatch(r"[~=v ]*(\d)\.(\d{1,3})(\.[\dx*]+)?", str(stated))
        return (int(found[1]), int(found[2])) if found else None
    # kustomize-controller 1.N belongs to Flux 2.N, and its image is what really runs.
    if found := re.search(r"kustomize-controller:v([01])\.(\d{1,3})\.", text_at(container, "image")):
        return (2, int(found[2])) if found[1] == "1" else (0, int(found[2]))
    layouts = {each.built.layout for each in objects}
    sources = [
        f"{text_at(each.data, 'spec', 'url')}?ref={text_at(each.data, 'spec', 'ref', 'tag')}"
        for each in objects
        if each.group == FLUX_SOURCES
    ]
    bases = sorted(step.obstacle.entry for layout in layouts for step in layout.steps if step.obstacle)
    if found := next(filter(None, map(_FLUX_RELEASE.search, sources + bases)), None):
        return int(found[1]), int(found[2])
    files = {path: file for layout in layouts for path, file in layout.files.items() if "gotk-components" in path}
    for path in sorted(files):
        if header := re.search(r"^# Flux [Vv]ersion: v?(\d)\.(\d{1,3})", files[path].text.chars, re.MULTILINE):
            return int(header[1]), int(header[2])
    return None
