"""`# preflux: ignore[rule] reason`, on a finding's line or on a comment line right above it."""

from __future__ import annotations

import re

from bot.core.source.text import Span
from bot.core.source.tree import Tree

_COMMENT = re.compile(r"(?:^|\s)#\s*preflux:\s*ignore\[([\w\s,-]*)\][:\s]*(.*)")


def ignore_reason(tree: Tree, span: Span, rule: str) -> str | None:
    """None if no comment names the rule; empty if one does and gives no reason."""
    if span.path not in tree.files or "preflux" not in (text := tree.files[span.path].text).chars:
        return None
    first, last = text.lines_of(span)
    while first > 1 and text.content_of(first - 1).lstrip().startswith("#"):
        first -= 1
    comments = (_COMMENT.search(text.content_of(line)) for line in range(first, last + 1))
    return max((each[2].strip() for each in comments if each and rule in re.split(r"[\s,]+", each[1])), default=None)
