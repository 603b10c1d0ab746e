"""What several families of rules ask of Flux's own objects."""

from __future__ import annotations

from bot.core.flux.helm.release import FLUX_HELM
from bot.core.flux.objects import Kustomization, Object, Reference
from bot.core.source.values import list_at, value_at


def is_release(rendered: Object) -> bool:
    return (rendered.group, rendered.kind) == (FLUX_HELM, "HelmRelease")


def is_suspended(rendered: Object) -> bool:
    return value_at(rendered.data, "spec", "suspend") is True


def owner_id(named: Object | Reference) -> str:
    """The `Kustomization.id` of the Flux Kustomization that it declares, or refers to."""
    return f"{named.namespace}/{named.name}"


def dependencies_of(owner: Kustomization) -> list[str]:
    return [owner_id(Reference.read(each, owner.namespace)) for each in list_at(owner.spec, "dependsOn")]
