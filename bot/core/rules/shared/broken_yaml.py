"""Explains a document that kustomize refuses as YAML: in a file, or in a patch of a Flux Kustomization."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import fix_of
from bot.core.fixes.misindents import MOST_SEARCHES, misindent_in_broken
from bot.core.fixes.typos import in_quotes, typos_in
from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.flux.objects import Kustomization
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.rules.finding import Finding, build_error
from bot.core.rules.shared.identity import document_name, stable_field
from bot.core.source.edits import Edit
from bot.core.source.keys import Pair, non_string_keys, repeated_keys
from bot.core.source.location import Location
from bot.core.source.nodes import Scalar, to_data
from bot.core.source.text import Span
from bot.core.source.tree import Blob, File
from bot.core.source.yaml_edits import merge_into, quote, remove_pair

_Repeats = list[tuple[Pair, Pair]]

_MOST_LINES_MARKED = 12
"""A longer span would no longer point at anything."""
_CONFLICT = r"^<{7}(?: [^\n]*)?\r?\n(?:(?!<{7}).)*?^>{7}[^\r\n]*|^(?:<{7}|={7}|>{7}|\|{7})(?: [^\r\n]*)?(?=\r?$)"
_CHECK_SYNTAX = msg("check the indentation, quotes and brackets, here and on the lines above")
_LEFT_OPEN = re.compile("could not find expected ':'|unexpected (end of stream|document indicator)|expected ','")
"""With these the parser has run on past something that was left open."""


def conflict_markers(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    text, message = broken.file.text, msg("a merge conflict was left unresolved")
    for span in _conflicts_in(broken):
        first, last = text.lines_of(span)
        marked = span if last - first <= _MOST_LINES_MARKED else Span(span.path, span.start, text.end_of(first))
        finding = build_error(failure.owner, message, marked, text.content_of(first).rstrip(), broken.message)
        yield replace(finding, help=msg("keep the lines that you want, and delete the others and the markers"))


def _conflicts_in(broken: BrokenDocument) -> list[Span]:
    document, file = broken.document, broken.file
    conflicts = _conflicts(file.blob) if document.problem else ()
    return [Span(file.path, start, end) for start, end in conflicts if start < document.end and document.start < end]


@once_for_each
def _conflicts(blob: Blob) -> list[tuple[int, int]]:
    """A conflict may span several documents, so the whole file is searched."""
    return [each.span() for each in re.finditer(_CONFLICT, blob.text.chars, re.MULTILINE | re.DOTALL)]


def syntax_errors(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    broken = failure.fault
    if not isinstance(broken, BrokenDocument) or not (problem := broken.document.problem) or _conflicts_in(broken):
        return
    text = broken.file.text
    start = problem.context_offset if _LEFT_OPEN.search(problem.message) else problem.offset
    span = Span(broken.file.path, start, max(start, text.end_of(text.line_of(start))))
    message = Message((f"this is not valid YAML: {problem.message}",))
    finding = build_error(failure.owner, message, span, document_name(broken), broken.message)
    finding = replace(finding, help=msg("save the file as UTF-8") if "UTF-8" in problem.message else _CHECK_SYNTAX)
    near, cluster = [problem.offset, problem.context_offset], fleet.cluster_of(failure.owner)
    typos = typos_in(broken.file, broken.document)
    found = [replace(finding, place=typo.span, label=typo.label, fixes=(typo.fix,)) for typo in typos]
    found[1:] = [replace(each, message=msg("this is not valid YAML"), flux_says="") for each in found[1:]]
    if not found and (misindent := misindent_in_broken(broken, near, cluster, fleet)):
        message = msg("{}, so the file is not valid YAML", misindent.what)
        has_tab = re.match(r" *\t", text.content_of(text.line_of(misindent.span.start)))
        label = msg("YAML allows no tab here, not even on an empty line") if has_tab else None
        found = [replace(finding, message=message, place=misindent.span, label=label, fixes=misindent.fixes)]
    for each in found or [finding]:
        # The line's text tells one fault of a document from another, wherever it moves.
        words = text.content_of(text.line_of(each.span.start)).split()
        yield replace(each, field=f"{each.field}/{' '.join(words)}")


def duplicate_keys(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    # kustomize rewrites an object's own annotations, and the last of a repeat wins there.
    repeats = [each for each in repeated_keys(broken.document.root) if each[1].field != ("metadata", "annotations")]
    repeats.sort(key=lambda each: each[1].mapping.start)
    name, data = document_name(broken), to_data(broken.document.root) if repeats else None
    for count, group in enumerate(grouped(repeats, lambda each: each[1].mapping).values()):
        where = f"{name}/{stable_field(data, group[0][1].field)}"
        yield from _in_one_mapping(group, where, broken, failure.owner, fleet, may_search=count < MOST_SEARCHES)


def _in_one_mapping(
    repeats: _Repeats, where: str, broken: BrokenDocument, owner: Kustomization, fleet: Fleet, *, may_search: bool
) -> Iterator[Finding]:
    file, head = broken.file, repeats[0][1]
    names = list(dict.fromkeys(str(again.name) for _, again in repeats))

    def finding(again: Pair) -> Finding:
        span = Span(file.path, again.key.start, again.key.end)
        message = msg("the key {} is repeated", str(again.name))
        return build_error(owner, message, span, f"{where}/{again.name}", broken.message)

    if not head.field and {"apiVersion", "kind"} <= set(names):
        for _, again in repeats:
            if again.name == head.name:
                yield _run_together(finding(again), file)
        return
    near = [pair.key.start for repeat in repeats for pair in repeat]
    if may_search and (misindent := misindent_in_broken(broken, near, fleet.cluster_of(owner), fleet)):
        message = msg("{}, which repeats {}", misindent.what, listing(names))
        yield replace(finding(head), message=message, place=misindent.span, fixes=misindent.fixes)
        return
    if dashes := _lost_dashes(file, repeats):
        message = msg("a list item starts here with no dash, which repeats {}", listing(names))
        yield replace(finding(head), message=message, fixes=fix_of(msg("add the dash"), *dashes))
        return
    # An equal value among differing ones is no leftover: a key above them is missing.
    all_equal = all(to_data(first.value) == to_data(again.value) for first, again in repeats)
    for first, again in repeats:
        label = msg("first set on line {}", file.text.line_of(first.key.start))
        is_equal = to_data(first.value) == to_data(again.value)
        is_safe = len(repeats) == 1 and isinstance(again.value, Scalar)
        removal = remove_pair(file, again.mapping, again.key) if all_equal else None
        fixes = fix_of(msg("remove the repeat, which has the same value"), removal, safe=is_safe)
        fixes += fix_of(msg("merge the two"), *_merge(file, first, again)) if not is_equal else ()
        yield replace(finding(again), label=label, fixes=fixes, help=msg("keep one of the two, or merge them"))


def _lost_dashes(file: File, repeats: _Repeats) -> list[Edit]:
    """In a list's item, the first key comes again with another value where the next item was meant to start."""
    first, _ = repeats[0]
    mapping, is_item = first.mapping, first.field[-1:] and isinstance(first.field[-1], int)
    starts = [
        again.key.start
        for earlier, again in repeats
        if earlier.key is mapping.pairs[0][0] and to_data(earlier.value) != to_data(again.value)
    ]
    if not is_item or mapping.flow or not starts or starts[0] != repeats[0][1].key.start:
        return []
    lead = file.text.chars[file.text.chars.rindex("-", 0, mapping.start) : mapping.start]
    return [] if "\n" in lead else [Edit(file.path, start - len(lead), start, lead) for start in starts]


def _merge(file: File, first: Pair, again: Pair) -> list[Edit]:
    """Two lists, or two mappings with different keys, can be joined with no value lost."""
    one, other = to_data(first.value), to_data(again.value)
    are_lists = isinstance(one, list) and isinstance(other, list)
    are_apart = isinstance(one, dict) and isinstance(other, dict) and one.keys().isdisjoint(other)
    if not (are_lists or are_apart) or not isinstance(first.key, Scalar) or not isinstance(again.key, Scalar):
        return []
    return merge_into(Location(file, again.value, again.key), Location(file, first.value, first.key))


def _run_together(finding: Finding, file: File) -> Finding:
    text = file.text
    line = text.line_of(finding.span.start)
    while text.content_of(line - 1).startswith("#"):  # a comment belongs to what follows it
        line -= 1
    separator = Edit(file.path, text.start_of(line), text.start_of(line), "---" + text.ending_near(line))
    fixes = fix_of(msg("separate the documents"), separator, safe=True)
    return replace(finding, message=msg("a second document starts here with no {} before it", "---"), fixes=fixes)


def keys_that_are_not_strings(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument) or not (odd := non_string_keys(broken.document.root)):
        return
    file, line_of = broken.file, broken.file.text.line_of
    name, data = document_name(broken), to_data(broken.document.root)

    def finding(pair: Pair, message: Message, start: int, end: int) -> Finding:
        field = f"{name}/{stable_field(data, pair.field)}"
        return build_error(failure.owner, message, Span(file.path, start, end), field, broken.message)

    for pair in (pair for pair in odd if pair.name is None):
        message, line = msg("YAML reads this as a key that is itself a collection"), line_of(pair.mapping.start)
        yield replace(
            finding(pair, message, pair.mapping.start, min(pair.mapping.end, file.text.end_of(line))),
            help=msg("Flux expands no templates; a value that starts with {} needs quotes", "{{"),
            fixes=fix_of(msg("put the value in quotes"), in_quotes(file, line) if pair.mapping.flow else None),
        )
    scalars = sorted((pair for pair in odd if pair.name is not None), key=lambda pair: pair.mapping.start)
    for pairs in grouped(scalars, lambda pair: pair.mapping).values():
        start, names = pairs[0].key.start, listing(str(pair.name) for pair in pairs)
        end = max(pair.key.end for pair in pairs if line_of(pair.key.start) - line_of(start) < _MOST_LINES_MARKED)
        message = msg("the keys {} are not strings" if pairs[1:] else "the key {} is not a string", names)
        title = msg("put them in quotes" if pairs[1:] else "put it in quotes")
        fixes = fix_of(title, *(quote(file, pair.key) for pair in pairs), safe=True)
        yield replace(finding(pairs[0], message, start, end), help=msg("put the key in quotes"), fixes=fixes)
