"""How containers use a pod's volumes."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.validation.basics import formed, never_blank, required, unique
from bot.core.kube.validation.forms import DNS_LABEL, RELATIVE_PATH
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.validation.pods.containers import all_containers
from bot.core.kube.violation import ErrorType, Topic, Write


def mounts(pod: Part, claimed: list[Part]) -> Violations:
    """`claimed` are the names of a StatefulSet's claim templates, which count as volumes."""
    names = [*(volume["name"] for volume in pod["volumes"]), *claimed]
    for name in names:
        yield from _volume_name(name, pod)
    defined = {name.text for name in names}
    # A volume whose own name is unknown or at fault may be the one meant.
    is_readable = pod["volumes"].is_empty or isinstance(pod["volumes"].value, list)
    has_repeat = any(unique(volume["name"] for volume in pod["volumes"]))
    is_sure = is_readable and not has_repeat and all(map(DNS_LABEL.fits, defined))
    for container in all_containers(pod):
        yield from unique(mount["mountPath"] for mount in container["volumeMounts"])
        for mount in container["volumeMounts"]:
            yield from _mount(mount, container["securityContext"]["privileged"])
        yield from required(*(device["devicePath"] for device in container["volumeDevices"]))
    for use in volume_uses(pod):
        yield from required(use)
        if is_sure and use.text and use.text not in defined:
            refusal = use.refused(ErrorType.NOT_FOUND)
            yield replace(refusal, topic=Topic.VOLUME, lacks=pod["volumes"].field, rival=pod["volumes"].field)


def volume_uses(pod: Part) -> list[Part]:
    """Each name by which a container refers to a volume."""
    return [use["name"] for each in all_containers(pod) for use in (*each["volumeMounts"], *each["volumeDevices"])]


def _volume_name(name: Part, pod: Part) -> Violations:
    for refusal in formed(name, DNS_LABEL, needed=True):
        meant = DNS_LABEL.nearest(name.text)
        uses = tuple(use.field for use in volume_uses(pod) if use.text == name.text)
        yield refusal.cured_by(Write(name.field, meant, uses)) if meant else refusal


def _mount(mount: Part, privileged: Part) -> Violations:
    yield from required(mount["mountPath"])
    yield from formed(mount["subPath"], RELATIVE_PATH)
    yield from formed(mount["subPathExpr"], RELATIVE_PATH)
    if mount["subPath"].text and mount["subPathExpr"].text:
        yield given(mount["subPath"], mount["subPathExpr"].invalid("subPathExpr and subPath are mutually exclusive"))
    propagation = mount["mountPropagation"]
    yield from never_blank(propagation, "Bidirectional", "HostToContainer", "None")
    if propagation.text == "Bidirectional" and privileged.is_off:
        words = "Bidirectional mount propagation is available only to privileged containers"
        yield given(privileged, propagation.forbidden(words))
