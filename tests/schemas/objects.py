"""Small objects to check, and a short way to say what was found."""

from bot.core.kube.schemas.catalog import Catalog
from bot.core.kube.schemas.releases import FLUX, KUBERNETES, Range, Releases
from bot.core.kube.schemas.structure import structural_violations
from bot.core.message import msg
from bot.core.source.values import Unknown, dotted

UNKNOWN = Unknown("made outside Git", "${VALUE}")


def manifest(api_version, kind, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "one"} | (metadata or {})} | fields


def pod(container=None, **spec):
    return manifest("v1", "Pod", spec={"containers": [{"name": "app", "image": "app"} | (container or {})]} | spec)


def crd(spec_schema, group="example.com", kind="Widget", **overrides):
    root = {"type": "object", "properties": {"spec": spec_schema}}
    versions = [{"name": "v1", "served": True, "schema": {"openAPIV3Schema": root}}]
    spec = {"group": group, "names": {"kind": kind}, "scope": "Namespaced", "versions": versions}
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", spec=spec | overrides)


def check(data, *crds):
    return structural_violations(Catalog.stock().with_definitions(crds).schema(data["apiVersion"], data["kind"]), data)


def verdicts(data, *crds):
    """Such as `spec.prune REQUIRED`, with a question mark if it is not certain."""
    return [f"{dotted(one.field)} {one.type.name}{'' if one.certain else '?'}" for one in check(data, *crds)]


def stating(flux=None, kubernetes=None):
    evidence = msg("the test")
    return Releases(Range.exactly(FLUX, flux, evidence), Range.exactly(KUBERNETES, kubernetes, evidence))
