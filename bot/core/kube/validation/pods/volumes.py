"""A pod's volumes and their mounts, with the parts that claims and persistent volumes have too."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.kube.validation.forms import ABSOLUTE_PATH, DNS_LABEL, FILE_PATH, RELATIVE_PATH, SUBDOMAIN
from bot.core.kube.validation.metadata import label_selector, template_metadata
from bot.core.kube.validation.part import Part, Violations, formed, given, required, unique
from bot.core.kube.validation.pods.containers import FILE_FIELDS, all_containers, field_reference, resource_reference
from bot.core.kube.validation.quantities import not_negative, positive
from bot.core.kube.violation import ErrorType, Topic, Write
from bot.core.memo import grouped
from bot.core.message import msg

_PROJECTIONS = ("secret", "configMap", "downwardAPI", "serviceAccountToken")
_OWN_SOURCES = ("emptyDir", "secret", "configMap", "persistentVolumeClaim", "downwardAPI", "projected", "ephemeral")
_NAMED_BY = {"secret": "secretName", "configMap": "name", "persistentVolumeClaim": "claimName"}
SHARED_SOURCES = (
    *("hostPath", "nfs", "csi", "iscsi", "fc", "cephfs", "rbd", "glusterfs", "cinder", "flexVolume", "flocker"),
    *("awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "azureFile", "vsphereVolume", "portworxVolume"),
    *("photonPersistentDisk", "quobyte", "scaleIO", "storageos"),
)
"""Those that both a pod's volume and a PersistentVolume can have."""
_NEEDS = {
    "hostPath": ("path",),
    "local": ("path",),
    "nfs": ("server", "path"),
    "csi": ("driver",),
    "iscsi": ("targetPortal", "iqn"),
    "awsElasticBlockStore": ("volumeID",),
    "gcePersistentDisk": ("pdName",),
    "azureFile": ("secretName", "shareName"),
}
_OTHER_MODES = {"ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"}


def volumes(listed: list[Part]) -> Violations:
    yield from unique(volume["name"] for volume in listed)
    for volume in listed:
        yield from volume.at_most_one(_OWN_SOURCES + SHARED_SOURCES, "may not specify more than 1 volume type")
        yield from shared_sources(volume)
        yield from not_negative(volume["emptyDir"]["sizeLimit"])
        yield from required(*(source[_NAMED_BY[source.name]] for source in volume.present(*_NAMED_BY)))
        for source in volume.present("secret", "configMap", "downwardAPI", "projected"):
            yield from _mode(source["defaultMode"])
            yield from _projected(source) if source.name == "projected" else _files(source)
        for source in volume.present("ephemeral"):
            yield from template_metadata(source["volumeClaimTemplate"]["metadata"])
            yield from claim_spec(source["volumeClaimTemplate"]["spec"])


def _mode(mode: Part) -> Violations:
    if mode.number is not None and not 0 <= mode.number <= 0o777:
        violation = mode.invalid("must be a number between 0 and 0777 (octal), both inclusive")
        # `644` was meant as octal.
        yield violation.meaning(int(str(mode.number), 8) if re.fullmatch("[0-7]{3}", str(mode.number)) else None)


def _files(source: Part) -> Violations:
    for item in source["items"]:
        yield from formed(FILE_PATH, item["path"], needed=True)
        yield from _mode(item["mode"])
        if source.name != "downwardAPI":
            yield from required(item["key"])
            continue
        none, both = "one of fieldRef and resourceFieldRef is required", "can not be specified with fieldRef"
        yield from item.exactly_one(("fieldRef", "resourceFieldRef"), none, both)
        for reference in item.present("fieldRef"):
            yield from field_reference(reference, FILE_FIELDS)
        for reference in item.present("resourceFieldRef"):
            yield from required(reference["containerName"])
            yield from resource_reference(reference)


def _projected(projected: Part) -> Violations:
    paths: list[Part] = []
    for projection in projected["sources"]:
        yield from projection.at_most_one(_PROJECTIONS, "may not specify more than 1 volume type per source")
        for source in projection.present("secret", "configMap", "downwardAPI"):
            yield from _files(source)
            paths += (item["path"] for item in source["items"])
        yield from required(*(source["name"] for source in projection.present("secret", "configMap")))
        for token in projection.present("serviceAccountToken"):
            yield from required(token["path"])
            doubt = msg("older releases accept it, and an object that already has it may keep it")
            yield from (each.doubted(doubt) for each in formed(FILE_PATH, token["path"]))
            if (lifetime := token["expirationSeconds"]).number is not None and lifetime.number < 600:
                yield lifetime.invalid("may not specify a duration less than 10 minutes")
    yield from unique(paths)


def mounts(pod: Part, claimed: list[Part]) -> Violations:
    """`claimed` are the names of a StatefulSet's claim templates, which count as volumes."""
    names = [*pod["volumes"].each("name"), *claimed]
    uses = grouped(volume_uses(pod), lambda use: use.text)
    for name in names:
        for violation in formed(DNS_LABEL, name, needed=True):
            meant, users = DNS_LABEL.nearest(name.text), tuple(use.field for use in uses.get(name.text, ()))
            yield violation.cured_by(Write(name.field, meant, users)) if meant else violation
    defined = {name.text for name in names}
    # A volume whose own name is unknown or at fault may be the one meant.
    is_readable = pod["volumes"].is_empty or isinstance(pod["volumes"].value, list)
    has_repeat = any(unique(pod["volumes"].each("name")))
    is_sure = is_readable and not has_repeat and all(map(DNS_LABEL.fits, defined))
    for container in all_containers(pod):
        yield from unique(container["volumeMounts"].each("mountPath"))
        for mount in container["volumeMounts"]:
            yield from _mount(mount, container["securityContext"]["privileged"])
        yield from required(*container["volumeDevices"].each("devicePath"))
    for use in volume_uses(pod):
        yield from required(use)
        if is_sure and use.text and use.text not in defined:
            violation = use.refused(ErrorType.NOT_FOUND)
            yield replace(violation, topic=Topic.VOLUME, lacks=pod["volumes"].field, rival=pod["volumes"].field)


def volume_uses(pod: Part) -> list[Part]:
    """Each name by which a container refers to a volume."""
    return [use["name"] for each in all_containers(pod) for use in (*each["volumeMounts"], *each["volumeDevices"])]


def _mount(mount: Part, privileged: Part) -> Violations:
    yield from required(mount["mountPath"])
    yield from formed(RELATIVE_PATH, mount["subPath"], mount["subPathExpr"])
    if mount["subPath"].text and mount["subPathExpr"].text:
        yield given(mount["subPath"], mount["subPathExpr"].invalid("subPathExpr and subPath are mutually exclusive"))
    propagation = mount["mountPropagation"]
    if propagation.text == "Bidirectional" and privileged.is_off:
        words = "Bidirectional mount propagation is available only to privileged containers"
        yield given(privileged, propagation.forbidden(words))


def claim_spec(spec: Part) -> Violations:
    yield from access(spec)
    yield from label_selector(spec["selector"])
    yield from size(spec["resources"]["requests"])
    # The server drops a `dataSource` of the core group unless it is a claim.
    for source in spec.present("dataSourceRef", "dataSource")[:1]:
        if source.name == "dataSourceRef" or source["apiGroup"].text or source["kind"].text == "PersistentVolumeClaim":
            yield from required(source["name"])


def shared_sources(holder: Part) -> Violations:
    names = [name for name in _NEEDS if name != "local" or holder.field == ("spec",)]
    for source in holder.present(*names):
        yield from required(*(source[name] for name in _NEEDS[source.name]))
        if source.name in ("hostPath", "local") and ".." in source["path"].text.split("/"):
            yield source["path"].invalid("must not contain '..'")
    yield from formed(ABSOLUTE_PATH, holder["nfs"]["path"])
    if len((driver := holder["csi"]["driver"]).text) > 63:
        yield driver.invalid("must be no more than 63 characters")
    elif not SUBDOMAIN.fits(driver.text.lower()):
        yield from formed(SUBDOMAIN, driver)


def size(resources: Part) -> Violations:
    others = [key for key, _ in resources.entries() if key.text != "storage"]
    for violation in required(resources["storage"]):
        yield violation.misspelt_as(others[0].field) if len(others) == 1 else violation
    yield from positive(resources["storage"])


def access(spec: Part) -> Violations:
    modes = spec["accessModes"]
    yield from required(modes, words="at least 1 access mode is required")
    yield from required(*modes)
    written = {mode.text for mode in modes}
    for mode in modes:
        if mode.text == "ReadWriteOncePod" and written & _OTHER_MODES:
            yield mode.forbidden("may not use ReadWriteOncePod with other access modes")
    yield from formed(SUBDOMAIN, spec["storageClassName"])
