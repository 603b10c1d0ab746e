"""Finds a cluster's own Flux among its objects."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.controller_flags import CONTROLLERS, flags_of, operated_controllers
from bot.core.flux.entry.point import Entry
from bot.core.flux.installation import Installation, applied_here
from bot.core.flux.objects import Object
from bot.core.flux.versions.inference import infer_releases
from bot.core.flux.versions.installed import Installed, installed_flux, manager_of
from bot.core.kube.schemas.releases import Version
from bot.core.settings.model import Stated
from bot.core.source.tree import Tree
from bot.core.source.values import Data, mapping_at, text_at

_HELM_CONTROLLER_IN_FLUX_2_8 = {0: 0, 1: 1, 2: 2, 3: 3, 4: 3, 5: 3, 6: 4, 7: 4, 8: 5}
"""The patch release of helm-controller 1.5, by that of Flux."""


def read_installation(
    objects: Sequence[Object], entry: Entry, stated: Stated, repository: Tree, kustomize: Kustomize
) -> Installation:
    objects = applied_here(objects)
    instance = _rendered_instance(objects) or entry.instance
    rendered = {each.name: each.data for each in objects if each.kind == "Deployment" and each.name in CONTROLLERS}
    deployments = {**(operated_controllers(instance, kustomize) if instance else {}), **rendered}
    installed = installed_flux(objects, instance, entry, repository, stated.newest_flux)
    releases = infer_releases(installed, stated, objects)
    flags = {name: flags_of(deployment) for name, deployment in deployments.items()}
    helm_controller = _helm_controller(rendered.get("helm-controller", {}), installed, releases.flux.exact)
    return Installation(releases, flags, helm_controller, installed, stated)


def _rendered_instance(objects: Sequence[Object]) -> Data:
    """Unlike the file that declares the entry point, it has its overlay's patches and its variables."""
    specs = [mapping_at(each.data, "spec") for each in objects if each.kind == "FluxInstance"]
    specs += [
        instance
        for each in objects
        if each.kind == "HelmRelease" and "kubeConfig" not in (spec := mapping_at(each.data, "spec"))
        if text_at(instance := mapping_at(spec, "values", "instance"), "distribution", "version")
        if "flux" in each.name
    ]
    return specs[0] if len(specs) == 1 else {}


def _helm_controller(deployment: Data, installed: Installed, flux: Version | None) -> tuple[int, int, int] | None:
    if image := re.search(r"helm-controller:v1\.(\d{1,3})\.(\d{1,3})", text_at(manager_of(deployment), "image")):
        # helm-controller 1.N belongs to Flux 2.N+3. The settings may state another.
        return (1, int(image[1]), int(image[2])) if flux in (None, (2, int(image[1]) + 3)) else None
    is_pinned = flux == (2, 8) and any(clue.upper and clue.upper.version == flux for clue in installed.clues)
    patch = _HELM_CONTROLLER_IN_FLUX_2_8.get(installed.patch) if is_pinned and installed.patch is not None else None
    return None if patch is None else (1, 5, patch)
