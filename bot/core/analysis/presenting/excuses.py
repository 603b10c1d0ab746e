"""Tells a reader what a finding's rule is for, and whether a comment or a setting can turn it off."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.analysis.report import Diagnostic, Excuse
from bot.core.message import Quoted
from bot.core.rules.finding import Finding
from bot.core.rules.registry import DOCS, OF_CHANGES
from bot.core.source.merge import MergeResult, span_in_head
from bot.core.source.text import Text

_LINK = re.compile(r"\[([^\]]*)\]\([^)]*\)")
_OPENS_A_STRING = re.compile(r"(^|\s)[|>][-+0-9]*\s*(#.*)?$")


def explained(diagnostic: Diagnostic, finding: Finding, merge: MergeResult) -> Diagnostic:
    """The docs have no public address, so links are left out."""
    about = _LINK.sub(r"\1", " ".join(DOCS.get(finding.rule, "").partition("\n\n")[0].split()))
    if finding.is_locked or finding.rule == "invalid-settings":
        return replace(diagnostic, about=about, is_locked=finding.is_locked)
    is_in_head = finding.span.path in merge.result.files and span_in_head(merge, finding.span) is not None
    file = merge.head.files.get(diagnostic.path) if is_in_head else None
    takes_comment = bool(file and not file.path.endswith(".json") and not _is_in_a_string(file.text, diagnostic.line))
    # The message leaves out the name of a private policy.
    name = finding.names[0] if Quoted(finding.policy) in diagnostic.message.parts else finding.rule
    return replace(diagnostic, about=about, excuse=Excuse(name, takes_comment, finding.rule in OF_CHANGES))


def _is_in_a_string(text: Text, line: int) -> bool:
    """Below `key: |`, a comment would become a part of the value."""
    depth = _indent(text.content_of(line))
    while depth and (line := line - 1):
        if (content := text.content_of(line)).strip() and _indent(content) < depth:
            if _OPENS_A_STRING.search(content):
                return True
            depth = _indent(content)
    return False


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
