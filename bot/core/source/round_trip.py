"""YAML that preflux writes, and its own files, through ruamel.yaml."""

from __future__ import annotations

import io
import json
import re
from typing import Any

from bot.core.errors import PrefluxError
from bot.core.source.scalars import Dialect, is_date, resolve
from bot.core.source.values import Unknown

_NOT_LITERAL = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def load(data: bytes, name: str) -> Any:
    """One of preflux's own files, such as app.yml. Mappings and lists know their lines (`.lc`)."""
    from ruamel.yaml import YAML  # slow to import, and a run with no finding writes no YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML().load(data)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        raise PrefluxError(f"{place} is not valid YAML: {getattr(error, 'problem', 'it is not text')}") from None


def dump(data: Any, step: int = 2) -> str:
    """A document in block style that YAML 1.1 and 1.2 read alike."""
    from ruamel.yaml import YAML

    writer, stream = YAML(), io.StringIO()
    writer.indent(mapping=step, sequence=step + 2, offset=step)
    writer.width = 2**31
    writer.dump(_styled(data), stream)
    return stream.getvalue()


def as_json(*documents: Any) -> bytes:
    """A stream that every YAML reader takes for exactly this data."""
    text = "\n---\n".join(json.dumps(document, ensure_ascii=False) for document in documents) + "\n"
    # YAML has no surrogate pairs, so only what it cannot hold as it is gets escaped.
    return _NOT_LITERAL.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def scalar(text: str) -> str:
    """A string as a fix writes it: bare if that is unambiguous, even inside `{}`."""
    return text if dump([text]).strip() == f"- {text}" and not set(text) & set(",[]{}") else quoted(text)


def quoted(text: str) -> str:
    """Double quotes, or single ones where the text holds a backslash or a double quote."""
    if text.isprintable() and set(text) & set('\\"'):
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _styled(data: Any) -> Any:
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

    match data:
        case dict():
            return {_styled(key): _styled(value) for key, value in data.items()}
        case list():
            return [_styled(item) for item in data]
        case Unknown():
            return _styled(data.written)
        case str() if "\n" in data:
            plain_lines = data.replace("\n", "").isprintable() and not data[0].isspace() and data[-2:] != "\n\n"
            return LiteralScalarString(data) if plain_lines else DoubleQuotedScalarString(data)
        case str() if not data.isprintable() or _looks_typed(data):
            return DoubleQuotedScalarString(data)
    return data


def _looks_typed(text: str) -> bool:
    is_clock = ":" in text and text.replace(":", "").isdigit()  # YAML 1.1 reads `12:30` as a number in base 60
    return is_clock or is_date(text) or not isinstance(resolve(text, Dialect.YAML_1_1), str)
