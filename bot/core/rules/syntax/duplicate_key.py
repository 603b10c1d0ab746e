"""A mapping has the same key twice.

Flux names no file, and its line numbers count in a copy that kustomize printed. The usual cause is that children
slipped out from under their parents, as `cpu` and `memory` do from `limits` and `requests`; the fix indents them
again. Two documents with no `---` between them get the separator. A repeat with an equal value is removed, and two
lists are joined.

Bad:

    # apps/probe.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: probe, namespace: default}
    spec:
      containers:
        - name: probe
          image: example.com/probe:1
          resources:
            limits:
            cpu: 500m  # <- error, fixable
            requests:
            cpu: 100m

Good:

    # apps/probe.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: probe, namespace: default}
    spec:
      containers:
        - name: probe
          image: example.com/probe:1
          resources:
            limits:
              cpu: 500m
            requests:
              cpu: 100m
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import listing, msg
from bot.core.rules.finding import Consequence, Finding, fix_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import document_name, stable_field
from bot.core.rules.shared.slips import slip_in_broken
from bot.core.source.edits import Edit
from bot.core.source.keys import Pair, repeated_keys
from bot.core.source.location import Location
from bot.core.source.nodes import Scalar, to_data
from bot.core.source.text import Span
from bot.core.source.tree import File
from bot.core.source.yaml_edits import merge_into, remove_pair


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(broken := failure.fault, BrokenDocument):
        return
    # kustomize rewrites an object's own annotations, and the last of a repeat wins there.
    repeats = [each for each in repeated_keys(broken.document.root) if each[1].field != ("metadata", "annotations")]
    repeats.sort(key=lambda each: each[1].mapping.start)
    for _, grouped in groupby(repeats, key=lambda each: each[1].mapping):
        yield from _in_one_mapping(list(grouped), broken, failure, fleet)


def _in_one_mapping(
    repeats: list[tuple[Pair, Pair]], broken: BrokenDocument, failure: Failure, fleet: Fleet
) -> Iterator[Finding]:
    file, head = broken.file, repeats[0][1]
    names = list(dict.fromkeys(str(again.name) for _, again in repeats))
    where = f"{document_name(broken)}/{stable_field(to_data(broken.document.root), head.field)}"

    def finding(again: Pair) -> Finding:
        span = Span(file.path, again.key.start, again.key.end)
        message = msg("the key {} is repeated", str(again.name))
        return Finding(
            Consequence.FAILURE, message, span, failure.owner, field=f"{where}/{again.name}", flux_says=broken.message
        )

    if not head.field and {"apiVersion", "kind"} <= set(names):
        for _, again in repeats:
            if again.name == head.name:
                yield _run_together(finding(again), file)
        return
    near = [pair.key.start for repeat in repeats for pair in repeat]
    if slip := slip_in_broken(broken, near, fleet.cluster_of(failure.owner), fleet):
        message = msg("{}, which repeats {}", slip.what, listing(names))
        yield replace(finding(head), message=message, place=slip.span, fixes=slip.fixes)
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
        removal = remove_pair(file, again.mapping, again.key) if all_equal else None
        fixes = fix_of(
            msg("remove the repeat, which has the same value"),
            removal,
            safe=len(repeats) == 1 and isinstance(again.value, Scalar),
        )
        fixes += fix_of(msg("merge the two"), *_merge(file, first, again)) if not is_equal else ()
        yield replace(finding(again), label=label, fixes=fixes, help=msg("keep one of the two, or merge them"))


def _lost_dashes(file: File, repeats: list[tuple[Pair, Pair]]) -> list[Edit]:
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


RULE = Rule(
    "duplicate-key", msg("kustomize refuses a repeated key, and names neither the file nor its line."), failure=check
)
