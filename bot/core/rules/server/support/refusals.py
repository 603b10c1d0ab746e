"""What the API server's own validation would say of an object, once Flux has dropped its unknown fields."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.schemas.fit import is_marked, may_be_partial
from bot.core.kube.schemas.shape import is_known_key
from bot.core.kube.validation.metadata import finalizers_of_core_kind, object_metadata
from bot.core.kube.validation.part import Part, Refusals
from bot.core.kube.validation.refusal import Refusal
from bot.core.message import msg
from bot.core.source.values import Data, Field, mapping_at, text_at
from bot.core.validation_cache import remembers_passes

_PREINSTALLED = ("coredns", "kube-dns", "kube-proxy", "aws-node")


def refusals(data: Data) -> list[Refusal]:
    """Those that prove an error. Some of them a schema shows too."""
    return [each for each in complaints(data) if each.doubt is None]


@remembers_passes
def complaints(data: Data) -> list[Refusal]:
    """Also those that only some clusters make."""
    found: dict[tuple[Field, bool], Refusal] = {}
    for each in _validate(Part(data)):
        if (weighed := _allowing_for_the_unseen(each, data)) is not None:
            found.setdefault((each.field, each.is_about_key), _as_said(weighed, data))
    return list(found.values())


def _validate(root: Part) -> Refusals:
    from bot.core.kube.validation.kinds.table import CHECKS  # a warm run seldom has an object to validate

    api_version = root["apiVersion"].text
    yield from object_metadata(root["metadata"])
    if check := CHECKS.get(api_version, {}).get(root["kind"].text):
        yield from check(root)
        if api_version in ("v1", "apps/v1", "batch/v1"):
            yield from finalizers_of_core_kind(root["metadata"])


def _allowing_for_the_unseen(refusal: Refusal, data: Data) -> Refusal | None:
    """What seems absent may stand under a key that a variable hides, or in a live object that this one adds to."""
    if (lacks := refusal.lacks) is None:
        return refusal
    if not all(is_known_key(key) for depth in range(len(lacks) + 1) for key in mapping_at(data, *lacks[:depth])):
        return None
    if is_marked(data, "ssa", "merge"):
        return None
    metadata = mapping_at(data, "metadata")
    is_preinstalled = metadata.get("namespace") == "kube-system" and metadata.get("name") in _PREINSTALLED
    if is_preinstalled or may_be_partial(data):
        return refusal.doubted(msg("that is fine if the manifest only adds to an object that is made outside Git"))
    return refusal


def _as_said(refusal: Refusal, data: Data) -> Refusal:
    if refusal.verdict.value not in refusal.flux_says:  # it comes before validation
        return refusal
    kind = ".".join(filter(None, (text_at(data, "kind"), text_at(data, "apiVersion").rpartition("/")[0])))
    return replace(refusal, flux_says=f'{kind} "{text_at(data, "metadata", "name")}" is invalid: {refusal.flux_says}')
