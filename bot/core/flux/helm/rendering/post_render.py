"""What helm-controller does to a chart's output before Helm applies it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bot.core.flux.build.builder import build
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.result import BrokenDocument, BuildFault, Printed
from bot.core.flux.common_metadata import with_common_metadata
from bot.core.flux.helm.release import RenderFailure
from bot.core.flux.helm.rendering.templater import Manifest, NotRenderedError
from bot.core.message import msg
from bot.core.source.round_trip import as_json
from bot.core.source.tree import ROOT, Tree
from bot.core.source.values import Data, Field, list_at, mapping_at, text_at

_LEAD = "error while running post render on files: "


def post_rendered(kustomize: Kustomize, manifests: list[Manifest], spec: Data) -> list[Manifest] | RenderFailure:
    """`spec` is the HelmRelease's. With no post-renderer, kustomize's reader still gets the text, to add labels."""
    for clashing in (each for each in manifests if each.clashing and not each.events):
        inputs = Tree.of({"kustomization.yaml": as_json({"resources": ["text"]}), "text": clashing.clashing.encode()})
        for fault in build(kustomize, inputs, ROOT, {}).faults:
            if isinstance(fault, BrokenDocument) and (
                said := re.search(r"mapping key .* already defined", fault.message)
            ):
                return RenderFailure(f"{_LEAD}{clashing.template}: {said[0]}")
    for position, renderer in enumerate(list_at(spec, "postRenderers")):
        result = _kustomized(kustomize, manifests, mapping_at(renderer, "kustomize"), position)
        if isinstance(result, RenderFailure):
            return result
        manifests = result
    return [replace(each, data=with_common_metadata(each.data, spec)) for each in manifests]


def _kustomized(
    kustomize: Kustomize, manifests: list[Manifest], renderer: Data, position: int
) -> list[Manifest] | RenderFailure:
    patches = _patches(renderer)
    if not manifests or not (patches or renderer.get("images")):
        return manifests
    files = {f"{number}.yaml": as_json(each.data) for number, each in enumerate(manifests)}
    inputs = Tree.of(files | {"kustomization.yaml": as_json({"resources": list(files)})})
    built = build(kustomize, inputs, ROOT, {"patches": list(patches.values()), "images": list_at(renderer, "images")})
    for fault in built.faults:
        if (field := _patch_of(fault, list(patches))) and (said := getattr(fault, "message", "")):
            return RenderFailure(_LEAD + said, ("spec", "postRenderers", position, "kustomize", *field))
    if built.faults or built.unseen:
        raise NotRenderedError(msg("kustomize does not take the chart's output for its post-renderers"))
    by_file = dict(zip(files, manifests, strict=True))
    return [replace(by_file.get(each.origin) or _same_named(each, manifests), data=each.data) for each in built.printed]


def _patches(renderer: Data) -> dict[Field, Data]:
    """Also those in the two forms of the beta APIs."""
    patches: dict[Field, Data] = {}
    for form in ("patches", "patchesStrategicMerge", "patchesJson6902"):
        for position, entry in enumerate(map(mapping_at, list_at(renderer, form))):
            patch = entry if form == "patchesStrategicMerge" else entry.get("patch")
            target = {"target": entry["target"]} if patch is not entry and "target" in entry else {}
            patches[form, position] = {"patch": patch if isinstance(patch, str) else as_json(patch).decode()} | target
    return patches


def _patch_of(fault: BuildFault, fields: list[Field]) -> Field | None:
    place = (fault.step and fault.step.spec_field) or ()
    return fields[int(place[2])] if place[1:2] == ("patches",) and len(place) > 2 else None


def _same_named(printed: Printed, manifests: Sequence[Manifest]) -> Manifest:
    """For an object whose origin a patch wiped."""
    fields = (("kind",), ("metadata", "name"))
    return max(manifests, key=lambda each: [text_at(each.data, *at) == text_at(printed.data, *at) for at in fields])
