"""Edits as whole lines and as a patch, with the values of Secrets masked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from bot.core.analysis.redaction.lines import around_edits
from bot.core.analysis.redaction.masks import MASK
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Hunk, ProvedFix
from bot.core.fixes.fix import Fix
from bot.core.memo import grouped
from bot.core.message import Message, Quoted
from bot.core.source.alignment import Block, aligned
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text
from bot.core.source.tree import Tree

_LINES_OF_CONTEXT = (3, 2, 1)
_LINES_BRIDGED = 3
"""Edits this near each other make one hunk, so that they can be one suggestion."""


def as_proved(fix: Fix, tree: Tree, secrets: Secrets) -> ProvedFix:
    hunks, patches, masked = [], [], False
    for path, its_edits in grouped(sorted(fix.edits), lambda edit: edit.path).items():
        text = tree.files[path].text if path in tree.files else Text("")
        above, old, edits = around_edits(text, its_edits, max(_LINES_OF_CONTEXT))
        new = replace(old, chars=apply_edits(old.chars, edits))
        before, after = secrets.lines(path, old), secrets.lines(path, new)
        for first, last, new_first, new_last in _line_ranges(old, edits):
            shown = after[new_first - 1 : new_last]
            hunks.append(Hunk(path, above + first, before[first - 1 : last], shown))
            masked |= shown != tuple(new.content_of(line) for line in range(new_first, new_first + len(shown)))
        patches.append(patch(path, as_saved(before, old), as_saved(after, new), above))
    title, whole = fix.title, "".join(patches)
    if masked:  # the title may quote what the patch hides
        hides = [isinstance(part, Quoted) and part.text not in whole for part in title.parts]
        title = Message(tuple(Quoted(MASK) if hide else part for part, hide in zip(title.parts, hides, strict=True)))
    return ProvedFix(title, fix.safe, tuple(hunks), whole, masked)


def as_saved(shown: Sequence[str], text: Text) -> list[str]:
    """The lines shown of a text, with its own endings and byte order mark, without which a patch would not apply."""
    ended = [
        line + whole[len(whole.removesuffix("\n").removesuffix("\r")) :]
        for line, whole in zip(shown, text.lines, strict=True)
    ]
    return [text.mark + ended[0], *ended[1:]] if ended and text.encoding == "utf-8" else ended


def patch(path: str, before: Sequence[str], after: Sequence[str], above: int = 0) -> str:
    """A unified diff of lines that have their endings, and that follow `above` other lines of the file."""
    name = path + "\t" * (" " in path)  # as Git writes it: patch(1) would end the name at the space
    if not (edits := [each for each in aligned(before, after) if not each.is_equal]):
        return ""
    # A masked line would not match the file, so it is left out of the context where that can be done.
    diffs = ([*_hunks(edits, before, after, context, above)] for context in _LINES_OF_CONTEXT)
    lines = next((each for each in diffs if not any(MASK in line for line in each)), None)
    lines = lines or [*_hunks(edits, before, after, max(_LINES_OF_CONTEXT), above)]
    header = f"--- {f'a/{name}' if before else '/dev/null'}\n+++ b/{name}\n"
    return header + "".join(it if it.endswith("\n") else it + "\n\\ No newline at end of file\n" for it in lines)


def _hunks(edits: list[Block], before: Sequence[str], after: Sequence[str], context: int, above: int) -> Iterator[str]:
    """difflib writes the same, but its time grows with the square of the number of edits."""

    def extent(start: int, end: int) -> str:
        return f"{above + start + (end > start)}" + (f",{end - start}" if end - start != 1 else "")

    gaps = [at for at in range(1, len(edits)) if edits[at].old.start - edits[at - 1].old.stop > 2 * context]
    for near in (edits[start:end] for start, end in pairwise([0, *gaps, len(edits)])):
        first, last = near[0], near[-1]
        lead, trail = min(context, first.old.start), min(context, len(before) - last.old.stop)
        done, end = first.old.start - lead, last.old.stop + trail
        yield f"@@ -{extent(done, end)} +{extent(first.new.start - lead, last.new.stop + trail)} @@\n"
        for edit in near:
            yield from (f" {line}" for line in before[done : edit.old.start])
            yield from (f"-{before[at]}" for at in edit.old)
            yield from (f"+{after[at]}" for at in edit.new)
            done = edit.old.stop
        yield from (f" {line}" for line in before[done:end])


def _line_ranges(old: Text, edits: list[Edit]) -> Iterator[tuple[int, int, int, int]]:
    """The first and last line of each hunk, before and after."""
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and old.line_of(edit.start) - old.line_of(groups[-1][-1].end) <= _LINES_BRIDGED + 1:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    shift = 0
    for group in groups:
        first, last = old.line_of(group[0].start), old.line_of(group[-1].end)
        start, end = old.start_of(first), old.start_of(last + 1)
        moved = [Edit(edit.path, edit.start - start, edit.end - start, edit.text) for edit in group]
        count = len(Text(apply_edits(old.chars[start:end], moved)).lines)
        yield first, last, first + shift, first + shift + count - 1
        shift += count - (last - first + 1)
