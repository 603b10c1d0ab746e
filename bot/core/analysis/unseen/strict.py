"""Under `strict`, each changed thing that was not checked becomes a finding."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from bot.core.analysis.compare import OwnerKey, owners_of
from bot.core.analysis.severity import both_settings, with_severities
from bot.core.analysis.tree_result import TreeResult
from bot.core.analysis.unseen.changed_objects import unchecked_objects, why_not_followed
from bot.core.analysis.unseen.coverage import out_of_sight, unchecked_files
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import Gap, source_file_of
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.rules.changes.support.locate_change import ChangedLine, line_of_release, removed_object
from bot.core.rules.changes.unchecked_change import RULE
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.source.text import Span

_HELP = msg(
    "if a host was down, run the check again; else read the change, and excuse it here with {},"
    " or pass the App's check with the label {}",
    f"# preflux: ignore[{RULE.name}] REASON",
    "preflux-emergency",
)


def with_unchecked_changes(
    result: TreeResult, base: Fleet, unseen: Sequence[Finding], gaps: Sequence[Gap], *, is_asked: bool
) -> TreeResult:
    """`unseen` is what rules could not look at, and `gaps` is what the comparison itself left open."""
    head, settings = (
        result.fleet,
        both_settings(result.fleet.tree, base, organisation := result.fleet.settings.organisation),
    )
    is_strict = is_asked or any(each.strict for each in settings)
    levels = [each.levels for each in (*settings, organisation and organisation.settings) if each]
    if not is_strict and not any(each.raises(RULE.name) for each in levels):
        return result
    failing = owners_of(each for each in result.findings if each.stops_build and each.severity == "error")
    found = [each for change in cluster_changes(head, base).values() for each in _of_objects(change, failing)]
    found += [replace(it, field=f"{each.rule} {it.field}", fixes=()) for each in unseen for it in each.parts or [each]]
    for gap in (*unchecked_files(head, base), *gaps):
        found.append(Finding(Consequence.UNCHECKED, gap.reason, Span(gap.path), field=str(gap.reason)))
    found = [
        replace(
            each,
            consequence=Consequence.MISTAKE,
            rule=RULE.name,
            policy="",
            hook="change",
            outcome=msg("Flux will deploy this unchecked"),
            help=_HELP,
            level="error" if is_strict else None,
        )
        for each in found
    ]
    # Unless it is strict, the rule is off wherever no level names it.
    found = [it for it in found if is_strict or any(each.of(it.names, it.cluster, it.path) for each in levels)]
    return result.joined(with_severities(found, head, base))


def _of_objects(change: ClusterChange, failing: Container[OwnerKey]) -> Iterator[Finding]:
    cluster = change.after.cluster
    broken = change.after.inventory.unseen.broken - change.before.inventory.unseen.broken
    seen: set[Object] = set()
    for each in unchecked_objects(change):
        subject = each.subject
        # The failure that puts it in doubt is a new error already.
        is_explained = subject.in_doubt and subject.owner.id in broken and (cluster.name, subject.owner.id) in failing
        if subject not in seen and not is_explained:
            seen.add(subject)
            line = _edited_line(subject, change)
            finding = Finding(Consequence.UNCHECKED, each.reason, line.span, subject.owner, subject.id, subject.name)
            yield replace(finding, removed=line.removed).noted(*why_not_followed(subject, cluster))
    reasons: dict[Message, Object] = {}
    for gone in out_of_sight(change):
        reasons.setdefault(change.why_unseen(gone) or msg(""), gone)
    for reason, gone in reasons.items() if not seen else ():  # else they are most likely what those deployed
        message = msg("this change may alter or delete {}, but {}", gone.title, reason)
        finding = Finding(Consequence.UNCHECKED, message, Span(source_file_of(gone)), gone.owner, gone.id, gone.name)
        yield replace(finding, removed=partial(removed_object, gone, change))


def _edited_line(subject: Object, change: ClusterChange) -> ChangedLine:
    if old := change.earlier(subject):
        return line_of_release(old, subject, change)
    return ChangedLine(span_of(change.after.fleet.locate.field(subject, ("metadata", "name")), subject))
