"""What a change did at a finding's place: the value that it replaced, or the fields that it removed.

It reads only the lines of the two files, as they may be shown. So it serves every rule, and shows no Secret's value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from bot.core.analysis.redaction.heuristics import is_credential
from bot.core.analysis.redaction.masks import MASK
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.message import Message, Quoted, listing, msg
from bot.core.rules.finding import Finding
from bot.core.source.alignment import Block, line_diff
from bot.core.source.removed_lines import removed_at
from bot.core.source.tree import File, Tree

_LONGEST_VALUE = 200
_KEY = re.compile(r"""[ -]*["']?([\w./-]+)["']?:(?: |$)""")
_COMMENT = re.compile(r"\s+#.*|\s+$")
_VARIABLE = re.compile(r"[ -]*name: (.*)")


def earlier_lines(old: File, secrets: Secrets) -> Sequence[str]:
    """The lines of a file of the base, with passwords masked: the change may be the one that takes them out of Git."""
    return _without_credentials(secrets.lines(old.path, old.text))


@lru_cache(maxsize=8)
def _without_credentials(lines: tuple[str, ...]) -> Sequence[str]:
    shown = list(lines)
    for at, line in enumerate(lines):
        if (entry := _KEY.match(line)) and (value := line[entry.end() :].strip()):
            variable = _VARIABLE.match(lines[at - 1]) if at and entry[1] == "value" else None
            if is_credential(variable[1] if variable else entry[1], value.strip("\"'")):
                shown[at] = entry[0] + MASK
    return shown


def replacement(finding: Finding, old: File, new: File, secrets: Secrets) -> Message | None:
    """A note with the old and the new value, if the change rewrites the finding's text and it does not quote both."""
    span, text = finding.span, new.text
    first, last = text.lines_of(span)
    block = line_diff(old, new).around_new(first - 1)
    if first != last or span.end <= span.start or not block or block.is_equal:
        return None
    before, after = earlier_lines(old, secrets), secrets.lines(new.path, new.text)
    line, start = after[first - 1], text.column_of(span.start)
    lead, now, trail = line[:start], line[start : start + span.end - span.start], line[start + span.end - span.start :]
    if now.startswith("${") and "}" not in now and trail.startswith("}"):  # a variable is marked up to its name's end
        now, trail = now + "}", trail[1:]
    earlier = _earlier_line(first - 1, lead, block, before, after)
    if earlier is None or MASK in earlier + line:
        return None
    rest, trail = _COMMENT.sub("", earlier[start:]), _COMMENT.sub("", trail)
    was = rest.removesuffix(trail)
    # With more text between them, the two lines differ in more than this value.
    is_one_value = rest.endswith(trail) and all(was.count(each) == now.count(each) for each in (": ", " #"))
    if not is_one_value or was.strip() in ("", now.strip()) or max(len(was), len(now)) > _LONGEST_VALUE:
        return None
    both = {was.strip("\"'"), now.strip("\"'")}
    if len(both) > 1 and any(both <= set(_quotes(each)) for each in (finding.message, *finding.notes)):
        return None
    return msg("this change replaces {} with {}", was.strip(), now.strip())


def with_removal(finding: Finding, old: File, head: Tree, secrets: Secrets) -> Finding:
    """Shows the fields that the finding names and that the change removes, if the finding is at an untouched line.

    If that line is their parent key, a note names them. Otherwise the removed lines are shown in place of that line.
    """
    new = head.files[old.path]
    diff, at = line_diff(old, new), new.text.line_of(finding.span.start) - 1
    if not (block := diff.around_new(at)) or not block.is_equal:
        return finding
    before, after = earlier_lines(old, secrets), secrets.lines(new.path, new.text)
    quoted = " ".join(text for each in (finding.message, finding.label) if each for text in _quotes(each))
    named, near = {*re.findall(r"[\w-]+", quoted), *re.findall(r"[\w./-]+", quoted)}, _mapping_at(at, after)
    removed = [
        number
        for edit in diff.edits
        if near.start <= edit.new.start <= near.stop
        for number in edit.old
        if _key(before[number]) in named - {_key(after[each]) for each in edit.new}
    ]
    if removed and not _opens_block(after[at]):
        return replace(finding, label=None, removed=removed_at(old, removed[0] + 1, head))
    fields = (before[number].lstrip(" -").rstrip().removesuffix(":") for number in removed)
    if not (shown := dict.fromkeys(each for each in fields if len(each) <= _LONGEST_VALUE)):
        return finding
    return replace(finding, notes=(msg("this change removes {}", listing(shown, 3)), *finding.notes))


def _earlier_line(at: int, lead: str, block: Block, before: Sequence[str], after: Sequence[str]) -> str | None:
    """The line of the edit that starts alike: the only one with that key, or else the one in the same position."""
    was = [it for it in block.old if before[it].startswith(lead)]
    now = [it for it in block.new if after[it].startswith(lead)]
    if _key(lead) and len(was) == len(now) == 1:
        return before[was[0]]
    same_position = at - block.new.start + block.old.start
    return before[same_position] if len(block.old) == len(block.new) and same_position in was else None


def _mapping_at(at: int, lines: Sequence[str]) -> range:
    """The lines below a key that opens a block. For any other line, those of the mapping that it stands in."""
    line, start, end = lines[at], at, at + 1
    opens_block = _opens_block(line)
    column = len(line) - len(line.lstrip(" -"))

    def is_inside(other: str) -> bool:
        margin = len(other) - len(other.lstrip(" -" if opens_block else " "))
        return not other.startswith("---") and (other.strip()[:1] in ("", "#") or margin >= column + opens_block)

    while not opens_block and start > 0 and is_inside(lines[start]) and is_inside(lines[start - 1]):
        start -= 1
    while end < len(lines) and is_inside(lines[end]):
        end += 1
    return range(start + opens_block, end)


def _opens_block(line: str) -> bool:
    return _COMMENT.sub("", line).endswith(":") and not line.lstrip().startswith("-")


def _key(line: str) -> str | None:
    return found[1] if (found := _KEY.match(line)) else None


def _quotes(words: Message) -> Iterator[str]:
    return (part.text for part in words.parts if isinstance(part, Quoted))
