"""Which values of a fleet are secret."""

from __future__ import annotations

import base64
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from bot.core.analysis.masking.search import BASE64, SHORTEST_SOUGHT, decoded
from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import Object, Reference
from bot.core.source.document import read_document
from bot.core.source.nodes import to_data
from bot.core.source.scalars import as_text
from bot.core.source.values import Data, Unknown, leaves, list_at, mapping_at, text_at

_NOT_IN_KEYS = re.compile(r"[^\w.${}-]")
_LINE_OF_A_KEY = re.compile(r"^[A-Za-z0-9+/=]{20,}$", re.MULTILINE)


class SecretValues:
    """Of all these fleets, so that a value of the base stays hidden in the head, and the reverse."""

    def __init__(self, fleets: Sequence[Fleet]) -> None:
        self._clusters = [cluster for fleet in fleets for cluster in fleet.clusters]
        self._releases = [release for cluster in self._clusters for release in cluster.releases]

    @cached_property
    def injected(self) -> set[str]:
        """What Flux takes from Secrets to substitute, or to hand to helm."""
        values = {
            variable.value
            for cluster in self._clusters
            for owner in cluster.kustomizations
            for variable in owner.variables.values()
            if variable.holder and variable.holder.kind == "Secret" and isinstance(variable.value, str)
        }
        values.update(*(_texts([*release.values.secrets]) for release in self._releases))
        return _with_base64(values)

    @cached_property
    def distinctive(self) -> set[str]:
        """The values of all Secrets, but for short words, and for one such as `postgres` that objects are named by."""
        objects = [each for cluster in self._clusters for each in cluster.objects_with_charts()]
        names = "\n".join({f"{each.namespace}\n{each.name}" for each in objects})
        values = {value for each in objects if is_secret(each) for value in _texts(contents(each))}
        # A key that no Secret may have is most likely a value, after a lost space or `=`.
        values.update(key for each in objects if is_secret(each) for key in contents(each) if _NOT_IN_KEYS.search(key))
        values.update(*map(_patched_into_secrets, objects))
        values.update(*map(_LINE_OF_A_KEY.findall, values))
        return _with_base64({value for value in values if is_distinctive(value) and not _is_name(value, names)})

    @cached_property
    def given(self) -> dict[Reference, set[str]]:
        """For a HelmRelease and the ConfigMaps with its values, those of the values that its chart puts in Secrets."""
        given: dict[Reference, set[str]] = defaultdict(set)
        for release in self._releases:
            layers = release.values.layers
            if secret := _put_in_secrets(release, _texts([each.data for each in layers])):
                for holder in (release.declaration, *(each.holder for each in layers)):
                    given[holder.reference] |= secret
        return dict(given)


def is_secret(rendered: Object) -> bool:
    return (rendered.api_version, rendered.kind) == ("v1", "Secret")


def contents(holder: Object) -> Data:
    """What a Secret or a ConfigMap holds under each key, as a pod would read it."""
    data = mapping_at(holder.data, "data")
    if not is_secret(holder):
        return data
    plain = {key: decoded(value) or value if isinstance(value, str) else value for key, value in data.items()}
    return plain | mapping_at(holder.data, "stringData")


def _patched_into_secrets(rendered: Object) -> set[str]:
    """A Flux Kustomization's patch that fails leaves its values in no Secret."""
    values: set[str] = set()
    for entry in list_at(rendered.data, "spec", "patches"):
        if "Secret" in text_at(entry, "target", "kind") + text_at(entry, "patch"):
            patch = to_data(read_document(text_at(entry, "patch")).root)
            if "Secret" in (text_at(entry, "target", "kind"), text_at(patch, "kind")):
                values |= _texts(
                    [value for field, value in leaves(patch) if {"value", "data", "stringData"} & {*field}]
                )
    return values


def _put_in_secrets(release: Release, values: set[str]) -> set[str]:
    objects = release.objects or ()
    entries = (value for each in objects if is_secret(each) for value in contents(each).values())
    held = "\n".join(value.written if isinstance(value, Unknown) else str(value) for value in entries)
    held += "\n".join(map(decoded, BASE64.findall(held)))
    names = "\n".join({f"{each.namespace}\n{each.name}" for each in objects})
    found = {value for value in values if value in held or (decoded(value).strip() or "\0") in held}
    return {value for value in found if not _is_name(value, names)}


def _texts(data: Any) -> set[str]:
    scalars = (value for _, value in leaves(data) if type(value) in (str, int, float))
    return {text for text in (as_text(value).strip() for value in scalars) if len(text) >= SHORTEST_SOUGHT}


def is_distinctive(value: str) -> bool:
    """Whether it is unlikely to stand anywhere by chance."""
    return len(value) >= 8 or (len(value) >= 6 and not value.isalpha() and not value.isdecimal())


def _is_name(value: str, names: str) -> bool:
    return value.replace("-", "").isalpha() and value in names


def _with_base64(values: set[str]) -> set[str]:
    return values | {base64.b64encode(value.encode(errors="replace")).decode() for value in values}
