"""Asks the API server which `required` and `enum` keywords it means: for built-in kinds they are only documentation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

from bot.core.kube.schemas.shape import CLOSED, ENFORCED, GATED_MEMBERS, REFUSES_EMPTY
from bot.core.source.document import read_documents
from bot.core.source.nodes import to_data
from bot.core.source.values import Data, Field, with_value
from scripts.api_server import ApiServer

_SAMPLES = Path(__file__).with_name("samples.yaml")
# The schemas of later releases list no enums, so what they add is stated.
_GATED = {
    ("apps.v1.StatefulSetUpdateStrategy", "type"): ["Recreate"],
    ("core.v1.Toleration", "operator"): ["Gt", "Lt"],
}


def mark_enforced(server: ApiServer, builtin: Data) -> None:
    """A keyword is enforced if every sample fails without it, and void if none does."""
    definitions = builtin["definitions"]
    omissions: dict[tuple[str, str], set[bool]] = defaultdict(set)
    strangers: dict[tuple[str, str, str], set[bool]] = defaultdict(set)
    for sample in (to_data(document.root) for document in read_documents(_SAMPLES.read_text())):
        if _refuses(server, sample):
            raise ValueError(f"the sample {sample['kind']} is not valid")
        root = {"$ref": builtin["kinds"][sample["apiVersion"]][sample["kind"]]}
        for owner, name, field in _named_fields(definitions, root, sample, ()):
            node = definitions[owner]["properties"][name]
            if name in definitions[owner].get("required", ()):
                omissions[owner, name].add(_refuses(server, with_value(sample, field, None)))
            if "enum" in node.get("items", node):
                for mark, word in ((CLOSED, "Stranger"), (REFUSES_EMPTY, "")):
                    stranger = [word] if "items" in node else word
                    # A default may take the place of "", and only clash with another field of the sample.
                    refused = _refused_fields(server, with_value(sample, field, stranger))
                    is_own = any(name in re.split(r"[.\[]", each) for each in refused)
                    strangers[owner, name, mark].add(bool(refused) if word else is_own)
    for (owner, name), refusals in sorted(omissions.items()):
        if all(refusals):
            definitions[owner].setdefault(ENFORCED, []).append(name)
        elif not any(refusals):
            definitions[owner]["required"].remove(name)
    for (owner, name, mark), refusals in strangers.items():
        if all(refusals):
            node = definitions[owner]["properties"][name]
            node.get("items", node)[mark] = True
    for (owner, name), members in _GATED.items():
        definitions[owner]["properties"][name][GATED_MEMBERS] = members


def _named_fields(definitions: Data, node: Data, value: Any, field: Field) -> Iterator[tuple[str, str, Field]]:
    """For each field of `value`: the definition that declares it, its name and where it stands."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _named_fields(definitions, node["items"], item, (*field, position))
    elif "$ref" in node and (properties := definitions[node["$ref"]].get("properties")):
        for name, child in value.items():
            yield node["$ref"], name, (*field, name)
            yield from _named_fields(definitions, properties[name], child, (*field, name))


def _refuses(server: ApiServer, data: Data) -> bool:
    return bool(_refused_fields(server, data))


def _refused_fields(server: ApiServer, data: Data) -> list[str]:
    # A plain create decodes into the Go type, as Flux does before it applies.
    reply = server.request("POST", server.collection(data), params={"dryRun": "All"}, json=data)
    if reply.status_code != HTTPStatus.UNPROCESSABLE_ENTITY:
        reply.raise_for_status()
    return [] if reply.ok else [cause.get("field", "") for cause in reply.json()["details"]["causes"]]
