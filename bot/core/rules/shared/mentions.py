"""Where one object names another. Field names follow conventions, so this also works for kinds with no schema."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Object
from bot.core.source.values import Field, leaves, text_at

_KINDS = {
    "serviceaccount": "ServiceAccount",
    "configmap": "ConfigMap",
    "secret": "Secret",
    "claim": "PersistentVolumeClaim",
    "service": "Service",
    "backend": "Service",
    "namespace": "Namespace",
    "storageclass": "StorageClass",
    "priorityclass": "PriorityClass",
    "ingressclass": "IngressClass",
    "runtimeclass": "RuntimeClass",
    "imagerepository": "ImageRepository",
    "provider": "Provider",
}
_KEY = re.compile(f"({'|'.join(_KINDS)})(?:name|ref|keyref)?s?$")


class Mention(Struct, frozen=True):
    by: Object
    field: Field
    kind: str
    name: str
    namespace: str
    """Stated beside the name, or else that of the object that mentions it."""


def mentions_by(rendered: Object) -> Iterator[Mention]:
    for field, value in leaves(rendered.data):
        if isinstance(value, str) and field != ("metadata", "name") and (kind := _kind_named(rendered, field)):
            stated = text_at(rendered.data, *field[:-1], "namespace") if field[-1] == "name" else ""
            yield Mention(rendered, field, kind, value, stated or rendered.namespace)


def mentions_of(target: Object, cluster: Cluster) -> list[Mention]:
    """In any namespace. A generated object is also known by its name without the hash."""
    names = {target.name, target.stable_name}
    # Looking through the printed text first is much quicker than walking every object.
    likely = [each for each in cluster.objects if target.stable_name in each.printed.text or _has_variables(each)]
    found = (mention for each in likely if each is not target for mention in mentions_by(each))
    return [mention for mention in found if mention.kind == target.kind and mention.name in names]


def _has_variables(rendered: Object) -> bool:
    """A CRD is large, and has them only in its descriptions."""
    return rendered.kind != "CustomResourceDefinition" and "${" in rendered.printed.text


def _kind_named(rendered: Object, field: Field) -> str:
    keys = [step for step in field if isinstance(step, str)]
    if keys[-1] == "name" and len(keys) > 1:
        if stated := text_at(rendered.data, *field[:-1], "kind"):
            return stated
        if keys[-2] == "dependsOn":
            return rendered.kind
        keys.pop()
    found = _KEY.search(keys[-1].lower()) if not {"labels", "annotations", "data", "selector"} & set(keys) else None
    return _KINDS[found[1]] if found else ""
