"""A `targetPath` and its value, in the notation of `helm --set`."""

from __future__ import annotations

import re
from typing import Any

from bot.core.flux.variables.unknown import ENCRYPTED, OUTSIDE_GIT
from bot.core.source.values import Field, Unknown

_KEY = r"(?:\\.|[^.\[\\=,])+"
_INDEX = r"\[(\d{1,3})\]"
_WORDS = {"true": True, "false": False, "null": None}


def steps_of(path: str) -> Field:
    """Empty if it is no such path."""
    if not re.fullmatch(rf"{_KEY}(?:{_INDEX})*(?:\.{_KEY}(?:{_INDEX})*)*", path):
        return ()
    return tuple(int(index) if index else _unescaped(key) for index, key in re.findall(rf"{_INDEX}|({_KEY})", path))


def typed(content: str | Unknown | None, *, is_literal: bool) -> Any:
    if not isinstance(content, str):
        return content or Unknown(OUTSIDE_GIT, "${}")
    if "ENC[" in content:
        return Unknown(ENCRYPTED, content)
    if is_literal:
        return content
    is_quoted = content[:1] in ("'", '"') and content[0] == content[-1]
    text = content.strip("'\"") if is_quoted else content
    read = _unescaped if is_quoted else _scalar
    if text.startswith("{") and text.endswith("}"):
        return [read(item) for item in re.split(r"(?<!\\),", text[1:-1])]
    # After a comma, Helm expects another path.
    return Unknown("not one value", "${}") if re.search(r"(?<!\\),|^\{", text) else read(text)


def with_target(data: Any, path: Field, value: Any) -> Any:
    """A copy with `value` at `path`, and with all that leads there."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        mapping = data if isinstance(data, dict) else {}
        return mapping | {step: with_target(mapping.get(step), rest, value)}
    items = list(data) if isinstance(data, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = with_target(items[step], rest, value)
    return items


def _scalar(text: str) -> Any:
    if re.fullmatch(r"0|[-+]\d{1,18}|[1-9]\d{0,17}", text, re.ASCII):
        return int(text)
    return _WORDS.get(text.lower(), _unescaped(text))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
