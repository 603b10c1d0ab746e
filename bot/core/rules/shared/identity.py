"""Names for the parts of a document that stay the same when lines or list items are added above them."""

from __future__ import annotations

import re
from typing import Any

from bot.core.flux.build.result import BrokenDocument
from bot.core.source.values import Field, text_at


def stable_field(data: Any, field: Field) -> str:
    steps = (it if isinstance(it, str) else text_at(data, *field[: at + 1], "name") for at, it in enumerate(field))
    return "/".join(steps)


def document_name(broken: BrokenDocument) -> str:
    """Its kind and name, found by searching the text, since it may not parse."""
    chars = broken.file.text.chars[broken.document.start : broken.document.end]
    found = (re.search(rf"^\s*{key}: *(\S+)", chars, re.MULTILINE) for key in ("kind", "name"))
    return "/".join(match[1] for match in found if match) if broken.step else ""
