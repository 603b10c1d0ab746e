"""Claims, persistent volumes and storage classes."""

from __future__ import annotations

from bot.core.rules.server.checks.basics import exactly_one, formed, never_blank, one_of, required, unique
from bot.core.rules.server.checks.forms import ABSOLUTE_PATH, ANY_CASE_NAME, DNS_LABEL, SUBDOMAIN
from bot.core.rules.server.checks.labels import label_key, label_selector
from bot.core.rules.server.checks.part import Part, Refusals, given
from bot.core.rules.server.checks.quantities import positive
from bot.core.rules.server.checks.scheduling import node_selector

SHARED_SOURCES = (
    *("hostPath", "nfs", "csi", "iscsi", "fc", "cephfs", "rbd", "glusterfs", "cinder", "flexVolume", "flocker"),
    *("awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "azureFile", "vsphereVolume", "portworxVolume"),
    *("photonPersistentDisk", "quobyte", "scaleIO", "storageos"),
)
"""Those that both a pod's volume and a PersistentVolume can have."""
_BEFORE_FLEX = (
    *("hostPath", "gcePersistentDisk", "awsElasticBlockStore", "glusterfs", "flocker", "nfs", "rbd", "quobyte"),
    *("cephfs", "iscsi", "cinder", "fc"),
)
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
_CSI_SECRETS = ("controllerPublishSecretRef", "controllerExpandSecretRef", "nodePublishSecretRef")


def claim(root: Part) -> Refusals:
    yield from claim_spec(root["spec"])


def claim_spec(spec: Part) -> Refusals:
    yield from _access(spec)
    yield from label_selector(spec["selector"])
    yield from _size(spec["resources"]["requests"])
    # The server drops a `dataSource` of the core group unless it is a claim.
    for source in spec.present("dataSourceRef", "dataSource")[:1]:
        if source.name == "dataSourceRef" or source["apiGroup"].text or source["kind"].text == "PersistentVolumeClaim":
            yield from required(source["name"])


def persistent_volume(root: Part) -> Refusals:
    spec = root["spec"]
    yield from _access(spec)
    yield from _size(spec["capacity"])
    if spec["capacity"]["storage"].is_present:
        for key, _ in spec["capacity"].entries():
            yield from one_of(key, "storage")
    yield from one_of(spec["persistentVolumeReclaimPolicy"], "Delete", "Recycle", "Retain")
    # The server does not object to a `flexVolume` beside a type that it has looked at earlier.
    is_tolerated = spec.present(*_BEFORE_FLEX)
    sources = [name for name in ("local", *SHARED_SOURCES) if not (is_tolerated and name == "flexVolume")]
    yield from exactly_one(spec, sources, "must specify a volume type", "may not specify more than 1 volume type")
    yield from shared_sources(spec)
    for driver in spec.present("csi"):
        yield from required(driver["volumeHandle"])
        for secret in driver.present(*_CSI_SECRETS):
            yield from formed(secret["name"], SUBDOMAIN, needed=True)
            yield from formed(secret["namespace"], DNS_LABEL, needed=True)
    if (affinity := spec["nodeAffinity"]).is_present:
        yield from node_selector(affinity["required"])
    elif affinity.is_absent and spec["local"].is_present:
        yield given(spec["local"], affinity.missing("Local volume requires node affinity"))


def storage_class(root: Part) -> Refusals:
    yield from formed(root["provisioner"], ANY_CASE_NAME, needed=True)
    yield from one_of(root["reclaimPolicy"], "Delete", "Retain")
    yield from never_blank(root["volumeBindingMode"], "Immediate", "WaitForFirstConsumer")
    for term in root["allowedTopologies"]:
        for expression in term["matchLabelExpressions"]:
            yield from label_key(expression["key"], needed=True)
            yield from required(expression["values"])
            yield from unique(expression["values"])


def shared_sources(holder: Part) -> Refusals:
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


def _size(resources: Part) -> Refusals:
    others = [key for key, _ in resources.entries() if key.text != "storage"]
    for refusal in required(resources["storage"]):
        yield refusal.misspelt_as(others[0].field) if len(others) == 1 else refusal
    yield from positive(resources["storage"])


def _access(spec: Part) -> Refusals:
    modes = spec["accessModes"]
    if modes.is_empty:
        yield modes.missing("at least 1 access mode is required")
    written = {mode.text for mode in modes}
    for mode in modes:
        for refusal in one_of(mode, *sorted(_MODES.values()), needed=True):
            yield refusal.meaning(_MODES.get(mode.text))
        if mode.text == "ReadWriteOncePod" and len(written & set(_MODES.values())) > 1:
            yield mode.forbidden("may not use ReadWriteOncePod with other access modes")
    yield from never_blank(spec["volumeMode"], "Block", "Filesystem")
    yield from formed(spec["storageClassName"], SUBDOMAIN)
