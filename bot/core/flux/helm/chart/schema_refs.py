"""Rewrites a values.schema.json so that it refers to nothing outside itself: helm would fetch that, or read it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from bot.core.flux.gaps import UnseenError
from bot.core.message import Message, msg
from bot.core.remote.remote import Remote
from bot.core.source.values import Data

MOST_DOCUMENTS = 50

_OWN_URL = "file:///values.schema.json"
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_BUILT_IN = re.compile(r"https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def self_contained(text: bytes, remote: Remote, *, as_draft_7: bool) -> bytes | Message:
    """The schema with no reference to the outside, which helm would fetch or read; or why it cannot be used.

    The Helm in Flux before 2.7 knows no later draft than 7.
    """
    parts: list[Data] = []

    def noted(mapping: Data) -> Data:
        parts.append(mapping)
        return mapping

    try:
        schema = json.loads(text, object_hook=noted)
        if isinstance(schema, dict):
            if any(not _text(part, key, "#").startswith("#") for part in parts for key in _REFERENCES):
                _bundle(schema, remote)
            if any(not _BUILT_IN.fullmatch(_text(part, "$schema", _DRAFT_7)) for part in parts):
                return msg("it follows a draft that helm would have to fetch")
            if as_draft_7 and "draft-0" not in _text(schema, "$schema"):
                schema["$schema"] = _DRAFT_7
        return json.dumps(schema).encode()
    except UnseenError as unusable:
        return unusable.reason
    except (ValueError, RecursionError):
        return msg("it, or a schema that it refers to, cannot be read as JSON")


def _bundle(schema: Data, remote: Remote) -> None:
    """Puts every document that it refers to under its `definitions`, and makes every reference a pointer."""
    places: dict[str, str] = {}
    waiting: list[tuple[Data, str]] = []
    fetched: Data = {}
    drafts = []

    def take_in(document: Data, url: str, pointer: str) -> None:
        places[url] = pointer
        for part, base, place in list(_parts(document, url, pointer)):
            places.setdefault(base, place)
            if any(_text(part, key) for key in _REFERENCES[1:]):
                raise UnseenError(msg("it has both remote and dynamic references"))
            waiting.extend([(part, urljoin(base, part["$ref"]))] if _text(part, "$ref") else [])
            drafts.append(_text(part, "$schema"))
            for key in ("$id", "$schema") if part is not schema else ("$id",):
                if _text(part, key):
                    del part[key]

    take_in(schema, _OWN_URL, "")
    for part, target in waiting:
        url, fragment = urldefrag(target)
        if url not in places:
            name = f"fetched-{len(fetched)}"
            fetched[name] = _fetch(url, remote, len(fetched))
            take_in(fetched[name], url, f"/definitions/{name}")
        if fragment[:1] not in ("", "/"):
            raise UnseenError(msg("it has both remote references and anchors"))
        part["$ref"] = f"#{places[url]}{fragment}"
    own = schema.get("definitions")
    schema["definitions"] = (own if isinstance(own, dict) else {}) | fetched
    if any("draft-0" in draft for draft in drafts):
        schema["$schema"] = _DRAFT_7  # of two drafts, the one that demands less


def _fetch(url: str, remote: Remote, count: int) -> Data:
    if urlsplit(url).scheme not in ("http", "https") or count >= MOST_DOCUMENTS:
        raise UnseenError(msg("it refers to a file that preflux does not follow"))
    found = remote.file(url)
    if not isinstance(found, bytes):
        raise UnseenError(msg("a schema that it refers to was not fetched: {}", found.reason))
    document = json.loads(found)
    if not isinstance(document, dict):
        raise UnseenError(msg("it refers to a file that is no schema"))
    return document


def _parts(data: Any, base: str, pointer: str) -> Iterator[tuple[Data, str, str]]:
    """Every mapping, with the address that its references start from, and the pointer to it."""
    if isinstance(data, dict):
        base = urldefrag(urljoin(base, _text(data, "$id")))[0]
        yield data, base, pointer
    for step, child in data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ():
        if isinstance(child, dict | list):
            yield from _parts(child, base, f"{pointer}/{quote(str(step).replace('~', '~0').replace('/', '~1'))}")


def _text(part: Data, key: str, otherwise: str = "") -> str:
    return value if isinstance(value := part.get(key), str) else otherwise
