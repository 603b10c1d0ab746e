"""One cause, one finding: leaves out the findings of a cluster that repeat another, or merely follow from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from bot.core.analysis.relocate import subject_of
from bot.core.flux.fleet import Cluster
from bot.core.message import listing, msg
from bot.core.rules.finding import Consequence, Finding


def folded(found: Sequence[Finding], cluster: Cluster) -> list[Finding]:
    """Tracing is slow, so a line is worked out only where two findings may turn out to be one."""
    found = _without_effects(_without_repeats(found, cluster))
    # A release fails too where one of its inputs is refused, such as its source or the ConfigMap of its values.
    of_releases = {each for each in found if each.hook == "release"}
    refused = {each.span for each in found if of_releases and each.fails and each not in of_releases}
    return [each for each in found if not (refused and each in of_releases and each.span in refused)]


def _without_repeats(found: Sequence[Finding], cluster: Cluster) -> list[Finding]:
    """One line can reach many objects or fields: a label of a kustomization, an anchor, the version of a chart."""
    alike = defaultdict(list)
    for each in found:
        if each.merge_key is not None:
            alike[each.rule, each.merge_key].append(each)
    repeats: dict[Hashable, list[Finding]] = defaultdict(list)
    for key, group in alike.items():
        for each in group if len(group) > 1 else ():
            repeats[key, each.span].append(each)
    kept = {each: each for each in found}
    for group in repeats.values():
        worst, *others = sorted(group, key=lambda each: not each.fails)
        for each in others:
            del kept[each]
        subjects = (subject_of(each, cluster) for each in others if each.subject != worst.subject)
        if titles := dict.fromkeys(each.title for each in subjects if each):
            kept[worst] = worst.noted(msg("this line does the same to {}", listing(titles)))
    return list(kept.values())


def _without_effects(found: list[Finding]) -> list[Finding]:
    cause_of: dict[Finding, Finding] = {}

    def first_cause(finding: Finding) -> Finding:
        while finding in cause_of:
            finding = cause_of[finding]
        return finding

    for cause, effect in _causes_and_effects(found):
        # Of two findings that explain each other, the first stays.
        if effect not in cause_of and first_cause(cause) is not effect:
            cause_of[effect] = cause
    kept = {each: each for each in found if each not in cause_of}
    for effect in cause_of:
        if effect.fails and not kept[cause := first_cause(effect)].fails:
            outcome = effect.outcome if cause.consequence is Consequence.MISTAKE else cause.outcome
            failing = replace(cause, consequence=effect.consequence, outcome=outcome, flux_says=effect.flux_says)
            kept[cause] = replace(failing.noted(effect.message), doubts=())
    return list(kept.values())


def _causes_and_effects(found: list[Finding]) -> Iterator[tuple[Finding, Finding]]:
    about, claims = defaultdict(list), defaultdict(list)
    for each in found:
        about[each.subject].append(each)
        for effect in each.effects:
            claims[effect.subject].append((each, effect))
    for subject, causes in claims.items():
        # Two findings of one rule at one place are two faults, such as two unset variables in one string.
        rules = {each.rule for each in about[subject]}
        at = {effect.span: cause for cause, effect in reversed(causes) if effect.place and rules - {cause.rule}}
        of_release = next((cause for cause, effect in causes if not effect.place and cause.fails), None)
        for each in about[subject]:
            if of_release and each.hook == "release":
                yield of_release, each
            elif at and (cause := at.get(each.span)) and cause.rule != each.rule:
                yield cause, each
