"""Checks a whole object against its schema, allowing for what Flux does to it before the API server sees it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.catalog import Schema, is_marked
from bot.core.kube.schemas.constraints import is_base64
from bot.core.kube.schemas.traverse import dropped, walk
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import Message, msg
from bot.core.source.values import Data, mapping_at, value_at

# Flux passes every other built-in kind through its Go type, which drops unknown fields.
_NOT_NORMALISED = {"Role", "ClusterRole", "APIService"}
# The Flux Operator adds its kinds to the notification CRDs in the cluster, whatever the repository's copies say.
_OPERATOR_KINDS = ("FluxInstance", "ResourceSet", "ResourceSetInputProvider")
_PREINSTALLED = ("coredns", "kube-dns", "kube-proxy", "aws-node")
MAY_BE_PARTIAL = msg("this is fine if the manifest only adds to an object that is made outside Git")


class Sender(Struct, frozen=True):
    """Who sends an object to the API server, and what it may do to the object first, which can cure a wrong type."""

    decrypts: bool = True
    adds_annotations: bool = True
    is_helm: bool = False
    """helm-controller sends it, and not kustomize-controller or the Flux Operator."""


ANY_KUSTOMIZATION, HELM = Sender(), Sender(is_helm=True)


def structural_violations(schema: Schema, data: Data, sender: Sender = ANY_KUSTOMIZATION) -> list[Violation]:
    """Without CEL rules, and whatever the cluster's release. An Unknown fits anything."""
    applied = {name: value for name, value in data.items() if name != "status"}
    found = [one for one in walk(schema.shape, applied) if not _is_void(one, schema, data)]
    return [_as_applied(one, schema, data, sender) for one in found]


def doubt_of_absence(schema: Schema, data: Data) -> Message | None:
    """Why a field that the manifest lacks may be there by the time that the object is validated."""
    if may_be_partial(data):
        return MAY_BE_PARTIAL
    return msg("a mutating webhook covers this kind, and may fill in what is missing") if schema.has_webhook else None


def _is_void(violation: Violation, schema: Schema, data: Data) -> bool:
    if violation.field[:2] == ("metadata", "creationTimestamp") or violation.field == ("status",):  # Flux clears both
        return True
    return (
        schema.api_version.startswith("notification.toolkit.fluxcd.io/")
        and violation.field[-1:] == ("kind",)
        and value_at(data, *violation.field) in _OPERATOR_KINDS
    )


def _as_applied(violation: Violation, schema: Schema, data: Data, sender: Sender) -> Violation:
    if _is_dropped(violation, schema, sender):
        return dropped(violation)
    if schema.doubt and violation.field[:1] != ("metadata",):
        return replace(violation, doubt=schema.doubt, flux_says="", remark=schema.doubt)
    if violation.field[:2] == ("metadata", "annotations") and sender.adds_annotations:
        return violation.doubted(msg("under {}, Flux drops the object's own annotations instead", "commonMetadata"))
    if violation.type is ErrorType.WRONG_TYPE and schema.builtin and _may_be_coerced(violation, schema, data, sender):
        return violation.doubted(msg("Flux may turn it into text before the API server sees it"))
    return violation.doubted(doubt_of_absence(schema, data)) if violation.type is ErrorType.REQUIRED else violation


def _is_dropped(violation: Violation, schema: Schema, sender: Sender) -> bool:
    """One bad label loses them all, and a name that is not a string loses the object."""
    if violation.field[:2] in (("metadata", "labels"), ("metadata", "name")):
        return True
    is_normalised = schema.builtin and schema.kind not in _NOT_NORMALISED and not sender.is_helm
    return violation.type is ErrorType.UNKNOWN_FIELD and is_normalised


def _may_be_coerced(violation: Violation, schema: Schema, data: Data, sender: Sender) -> bool:
    value = value_at(data, *violation.field)
    if schema.kind == "Secret" and violation.field[0] == "data" and sender.decrypts:
        # Decryption rewrites each value as its text, and some numbers read as base64.
        return len(violation.field) == 1 or not isinstance(value, int | float) or is_base64(str(value))
    return violation.field[0] in ("binaryData", "stringData") and len(violation.field) > 1 and value in ([], {})


def may_be_partial(data: Data) -> bool:
    """Whether the manifest may only add to an object that is made outside Git. Two switches are how people say so."""
    if value_at(data, "metadata", "namespace") == "kube-system" and _may_add_to_distribution(data):
        return True
    # A workload with neither a selector nor containers is no mistake: it adds to one that a chart, say, has made.
    pod = mapping_at(data, "spec", "template", "spec")
    is_bare = bool(pod) and not any("container" in key.lower() for key in pod)
    is_fragment = is_bare and data.get("apiVersion") == "apps/v1" and "selector" not in data["spec"]
    return is_fragment or is_marked(data, "ssa", "merge") or is_marked(data, "prune", "disabled")


def _may_add_to_distribution(data: Data) -> bool:
    """People scale the workloads that their distribution brings with a manifest that says nothing of the pods."""
    has_no_pods = data.get("apiVersion") == "apps/v1" and "template" not in mapping_at(data, "spec")
    return has_no_pods or value_at(data, "metadata", "name") in _PREINSTALLED
