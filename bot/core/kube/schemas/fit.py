"""Checks a whole object against its schema, allowing for what Flux does to it before the API server sees it."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.constraints import is_base64
from bot.core.kube.schemas.misfit import Fault, Misfit
from bot.core.kube.schemas.walk import walk
from bot.core.source.values import Data, Unknown, text_at, value_at
from bot.core.validation_cache import remembers_passes

# Flux passes every other built-in kind through its Go type, which drops unknown fields.
_NOT_NORMALISED = {"Role", "ClusterRole", "APIService"}
# The Flux Operator adds its kinds to the notification CRDs in the cluster, whatever the repository's copies say.
_OPERATOR_KINDS = ("FluxInstance", "ResourceSet", "ResourceSetInputProvider")


class Rewrites(Struct, frozen=True):
    """What the Flux Kustomization may do to an object, which can cure a wrong type."""

    decrypts: bool = True
    adds_annotations: bool = True


@remembers_passes
def misfits(schema: Schema, data: Data, rewrites: Rewrites | None = None) -> list[Misfit]:
    """An Unknown fits anything."""
    applied = {name: value for name, value in data.items() if name != "status"}
    found = [one for one in walk(schema.shape, applied) if not _is_void(one, schema, data)]
    return [_as_applied(one, schema, data, rewrites or Rewrites()) for one in found]


def _is_void(misfit: Misfit, schema: Schema, data: Data) -> bool:
    if misfit.field[:2] == ("metadata", "creationTimestamp") or misfit.field == ("status",):  # Flux clears both
        return True
    return (
        schema.api_version.startswith("notification.toolkit.fluxcd.io/")
        and misfit.field[-1:] == ("kind",)
        and value_at(data, *misfit.field) in _OPERATOR_KINDS
    )


def _as_applied(misfit: Misfit, schema: Schema, data: Data, rewrites: Rewrites) -> Misfit:
    if _is_dropped(misfit, schema):
        return replace(misfit, certain=False, flux_says="", is_dropped=True)
    if schema.doubt and misfit.field[:1] != ("metadata",):
        return replace(misfit, certain=False, flux_says="", remark=schema.doubt)
    doubtful = (
        (misfit.field[:2] == ("metadata", "annotations") and rewrites.adds_annotations)  # dropped like labels
        or (misfit.fault is Fault.MISSING_FIELD and (may_be_partial(data) or schema.has_webhook))
        or (misfit.fault is Fault.WRONG_TYPE and schema.builtin and _may_be_coerced(misfit, schema, data, rewrites))
    )
    return replace(misfit, certain=False) if doubtful else misfit


def _is_dropped(misfit: Misfit, schema: Schema) -> bool:
    """One bad label loses them all, and a name that is not a string loses the object."""
    if misfit.field[:2] in (("metadata", "labels"), ("metadata", "name")):
        return True
    return misfit.fault is Fault.UNKNOWN_FIELD and schema.builtin and schema.kind not in _NOT_NORMALISED


def _may_be_coerced(misfit: Misfit, schema: Schema, data: Data, rewrites: Rewrites) -> bool:
    value = value_at(data, *misfit.field)
    if schema.kind == "Secret" and misfit.field[0] == "data" and rewrites.decrypts:
        # Decryption rewrites each value as its text, and some numbers read as base64.
        return len(misfit.field) == 1 or not isinstance(value, int | float) or is_base64(str(value))
    return misfit.field[0] in ("binaryData", "stringData") and len(misfit.field) > 1 and value in ([], {})


def is_fragment(data: Data) -> bool:
    """A workload with neither a selector nor containers is no slip: it adds to one that a chart, say, has made."""
    pod = value_at(data, "spec", "template", "spec")
    is_bare = isinstance(pod, dict) and bool(pod) and not any("container" in key.lower() for key in pod)
    return is_bare and data.get("apiVersion") == "apps/v1" and "selector" not in data["spec"]


def may_be_partial(data: Data) -> bool:
    """These switches are how people mark an object that only adds to one that is made outside Git."""
    return is_fragment(data) or is_marked(data, "ssa", "merge") or is_marked(data, "prune", "disabled")


def is_marked(data: Data, switch: str, mark: str) -> bool:
    """Whether a switch of kustomize-controller has this value, or may have it."""
    key = f"kustomize.toolkit.fluxcd.io/{switch}"
    values = (value_at(data, "metadata", place, key) for place in ("labels", "annotations"))
    return any(isinstance(value, Unknown) or text_at(value).lower() == mark for value in values)
