"""Claims, persistent volumes and storage classes."""

from __future__ import annotations

from bot.core.kube.validation.forms import ANY_CASE_NAME, DNS_LABEL, SUBDOMAIN
from bot.core.kube.validation.metadata import label_key
from bot.core.kube.validation.part import Part, Violations, formed, given, required, unique
from bot.core.kube.validation.pods.spec import node_selector
from bot.core.kube.validation.pods.volumes import SHARED_SOURCES, access, shared_sources, size

_BEFORE_FLEX = (
    *("hostPath", "gcePersistentDisk", "awsElasticBlockStore", "glusterfs", "flocker", "nfs", "rbd", "quobyte"),
    *("cephfs", "iscsi", "cinder", "fc"),
)
_CSI_SECRETS = ("controllerPublishSecretRef", "controllerExpandSecretRef", "nodePublishSecretRef")


def persistent_volume(root: Part) -> Violations:
    spec = root["spec"]
    yield from access(spec)
    yield from size(spec["capacity"])
    if spec["capacity"]["storage"].is_present:
        for key, _ in spec["capacity"].entries():
            yield from key.one_of("storage")
    # The server does not object to a `flexVolume` beside a type that it has looked at earlier.
    is_tolerated = spec.present(*_BEFORE_FLEX)
    sources = [name for name in ("local", *SHARED_SOURCES) if not (is_tolerated and name == "flexVolume")]
    yield from spec.exactly_one(sources, "must specify a volume type", "may not specify more than 1 volume type")
    yield from shared_sources(spec)
    for driver in spec.present("csi"):
        yield from required(driver["volumeHandle"])
        for secret in driver.present(*_CSI_SECRETS):
            yield from formed(SUBDOMAIN, secret["name"], needed=True)
            yield from formed(DNS_LABEL, secret["namespace"], needed=True)
    if (affinity := spec["nodeAffinity"]).is_present:
        yield from node_selector(affinity["required"])
    elif affinity.is_absent and spec["local"].is_present:
        yield given(spec["local"], affinity.missing("Local volume requires node affinity"))


def storage_class(root: Part) -> Violations:
    yield from formed(ANY_CASE_NAME, root["provisioner"], needed=True)
    for term in root["allowedTopologies"]:
        for expression in term["matchLabelExpressions"]:
            yield from label_key(expression["key"], needed=True)
            yield from required(expression["values"])
            yield from unique(expression["values"])
