"""Makes a stranger's text safe to show on one line."""

from __future__ import annotations

import unicodedata

# Controls, format characters (bidi, zero-width), lone surrogates, and the line and paragraph separators.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


def visible(text: str) -> str:
    """The text, with an escape such as `\\n` or `\\u202e` for each character that hides or moves others."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in _HIDDEN_CATEGORIES else char
        for char in text
    )


def for_a_log(text: str) -> str:
    """In a GitHub Actions log, `##[` starts a command anywhere in a line."""
    return visible(text).replace("##[", "##\\[")
