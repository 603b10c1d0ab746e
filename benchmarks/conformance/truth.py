"""What really happens to a manifest, going by the words of the real programs."""

from __future__ import annotations

import re
from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.conformance.routes import Route, route_of


class Fate(StrEnum):
    APPLIES = "applies"
    BUILD = "fails to build"
    SCHEMA = "a schema shows it"
    """A wrong type, an unknown field or kind, an enum, a required field, or anything that a CRD declares."""
    BEYOND_SCHEMA = "no schema shows it"
    """The server's own validation refuses it, or its namespace is absent."""
    UNKNOWN = "no verdict"


@dataclass(frozen=True)
class Truth:
    fate: Fate
    words: str = ""

    @property
    def fails(self) -> bool:
        return self.fate not in (Fate.APPLIES, Fate.UNKNOWN)


_BUILD = re.compile(r"kustomize build failed|failed to generate kustomization")
_VALIDATION = re.compile(
    r"is (invalid|forbidden): |namespace not specified|not found: namespaces|invalid (resource name|namespace)"
)
_BY_SCHEMA = re.compile(r"Unsupported value|\.(fluxcd\.io|example\.com) \S+ is invalid: (?!\[?metadata\.)")
# A zero value is one of the ways in which the server sees a field that is absent.
_ABSENT = re.compile(r'(\w+)[\]\d\[]*: (?:Required value|Invalid value: (?:0|""|null|\{\}):)')


def truth_of(manifest: str, complaint: str | None, required_names: Set[str]) -> Truth:
    """`required_names` are those that any of the server's schemas requires. In doubt, a schema shows the failure."""
    if complaint and _BUILD.match(complaint):
        return Truth(Fate.BUILD, complaint)
    if (route := route_of(manifest)) in (Route.NO_API_VERSION, Route.ODD_LABELS):
        return Truth(Fate.UNKNOWN, route.value)
    if complaint is None:
        return Truth(Fate.APPLIES)
    if complaint.startswith("panic:"):
        return Truth(Fate.UNKNOWN, complaint)
    is_shown = _BY_SCHEMA.search(complaint) or required_names & set(_ABSENT.findall(complaint))
    return Truth(Fate.BEYOND_SCHEMA if _VALIDATION.search(complaint) and not is_shown else Fate.SCHEMA, complaint)
