"""What a pod's volumes have in common with claims and persistent volumes."""

from __future__ import annotations

from bot.core.kube.validation.basics import formed, never_blank, one_of, required
from bot.core.kube.validation.forms import ABSOLUTE_PATH, SUBDOMAIN
from bot.core.kube.validation.metadata import label_selector
from bot.core.kube.validation.part import Part, Violations
from bot.core.kube.validation.quantities import positive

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
_HOST_PATH_TYPES = ("BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket")
_MODES = {"RWO": "ReadWriteOnce", "ROX": "ReadOnlyMany", "RWX": "ReadWriteMany", "RWOP": "ReadWriteOncePod"}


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
    yield from one_of(holder["hostPath"]["type"], *_HOST_PATH_TYPES)
    yield from formed(holder["nfs"]["path"], ABSOLUTE_PATH)
    if len((driver := holder["csi"]["driver"]).text) > 63:
        yield driver.invalid("must be no more than 63 characters")
    elif not SUBDOMAIN.fits(driver.text.lower()):
        yield from formed(driver, SUBDOMAIN)


def size(resources: Part) -> Violations:
    others = [key for key, _ in resources.entries() if key.text != "storage"]
    for violation in required(resources["storage"]):
        yield violation.misspelt_as(others[0].field) if len(others) == 1 else violation
    yield from positive(resources["storage"])


def access(spec: Part) -> Violations:
    modes = spec["accessModes"]
    if modes.is_empty:
        yield modes.missing("at least 1 access mode is required")
    written = {mode.text for mode in modes}
    for mode in modes:
        for violation in one_of(mode, *sorted(_MODES.values()), needed=True):
            yield violation.meaning(_MODES.get(mode.text))
        if mode.text == "ReadWriteOncePod" and len(written & set(_MODES.values())) > 1:
            yield mode.forbidden("may not use ReadWriteOncePod with other access modes")
    yield from never_blank(spec["volumeMode"], "Block", "Filesystem")
    yield from formed(spec["storageClassName"], SUBDOMAIN)
