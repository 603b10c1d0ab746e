"""ConfigMaps and Secrets. No violation here holds a value."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable

from bot.core.kube.schemas.constraints import is_base64
from bot.core.kube.validation.forms import CONFIG_KEY
from bot.core.kube.validation.part import Part, Violations, given, keys_and_size, required
from bot.core.suggest import closest

_MOST_BYTES = 1048576
_KEYS_OF_TYPE = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/dockerconfigjson": (".dockerconfigjson",),
    "kubernetes.io/dockercfg": (".dockercfg",),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
    "kubernetes.io/basic-auth": ("username", "password"),
}


def config_map(root: Part) -> Violations:
    texts, binaries = list(root["data"].entries()), list(root["binaryData"].entries())
    yield from _keys_and_size([*texts, *binaries], "binaryData")
    text_keys = {key.text for key, _ in texts}
    yield from (key.invalid("duplicate of key present in data") for key, _ in binaries if key.text in text_keys)


def secret(root: Part) -> Violations:
    holders, type_ = (root["data"], root["stringData"]), root["type"]
    entries = {key.text: (key, value) for holder in holders for key, value in holder.entries()}
    malformed = list(_keys_and_size(entries.values(), "data"))
    yield from malformed
    if type_.text == "kubernetes.io/service-account-token":
        yield from required(root["metadata"]["annotations"]["kubernetes.io/service-account.name"])
    if malformed or not all(holder.shows_all_keys for holder in holders):
        return
    wanted = _KEYS_OF_TYPE.get(type_.text, ())
    absent = [name for name in wanted if name not in entries]
    if type_.text == "kubernetes.io/basic-auth":  # either will do
        absent = absent[:1] if len(absent) == len(wanted) else []
    holder = root["stringData" if root["stringData"].is_present else "data"]
    for name in absent:
        violation = given(type_, holder[name].missing("a Secret of type {} needs this key", type_.text))
        near = closest(name, [key for key in entries if key not in wanted], 0.7)
        yield violation.misspelt_as(entries[near][0].field) if near else violation
    for value in (entries[name][1] for name in wanted if name in entries):
        if value.name == "ssh-privatekey" and value.is_empty:
            yield value.missing()
        elif value.name.startswith(".docker") and not _may_be_json_object(_content(value, "data")):
            yield Part("<secret contents redacted>", value.field).invalid("it must be a JSON object")


def _keys_and_size(entries: Iterable[tuple[Part, Part]], encoded: str) -> Violations:
    sizes = [(len(_content(value, encoded) or b""), key) for key, value in entries]
    yield from keys_and_size(sizes, CONFIG_KEY, _MOST_BYTES)


def _content(value: Part, encoded: str) -> bytes | None:
    """`encoded` names the map that holds base64. None if it cannot be read, as when it is a whole SOPS file."""
    if not (value.is_absent or isinstance(value.value, str)):
        return None
    if value.field[0] != encoded:
        return value.text.encode(errors="replace")
    content = base64.b64decode(value.text) if is_base64(value.text) else None
    return None if content is None or b"ENC[" in content else content


def _may_be_json_object(content: bytes | None) -> bool:
    try:
        return content is None or isinstance(json.loads(content.decode(errors="replace")), dict | None)
    except RecursionError:
        return True
    except ValueError:
        return False
