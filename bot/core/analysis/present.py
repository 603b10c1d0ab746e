"""Turns causes into the diagnostics of a report. This is the one place where Secrets are masked."""

from __future__ import annotations

import hashlib
from collections import Counter
from functools import partial

from bot.core.analysis.hunks import as_proved
from bot.core.analysis.report import Diagnostic, Excerpt
from bot.core.analysis.secrets import Secrets
from bot.core.analysis.verdict import Cause
from bot.core.flux.fleet import Fleet
from bot.core.prose import Prose, listing, say
from bot.core.rules.rule import Fix
from bot.core.source.text import Text

_LONGEST_QUOTE = 700


class Presenter:
    def __init__(self, fleet: Fleet) -> None:
        self._tree, self.secrets = fleet.tree, Secrets(fleet)
        self._fingerprints: Counter[str] = Counter()

    def diagnostic(self, cause: Cause, fix: Fix | None = None) -> Diagnostic:
        rule, finding = cause[0].rule, cause[0].finding
        span = finding.span
        text = self._tree.files[span.path].text if span.path in self._tree.files else Text("")
        first, last = text.lines_of(span)
        hidden = self.secrets.hidden(self._tree.files[span.path], first, last) if text.lines else set()
        mask, top = partial(self.secrets.prose, hidden=hidden), max(1, first - 1)
        lines = self.secrets.lines(span.path, text)[top - 1 : last]
        said = self.secrets.quote(finding.flux_says, finding.owner)
        return Diagnostic(
            self._fingerprint(cause),
            rule.name,
            finding.severity,
            mask(finding.message),
            span.path,
            first,
            last,
            text.column_of(span.start) + 1,
            max(span.end, span.start) - text.start_of(last) + 1,
            Excerpt(top, lines),
            finding.label and mask(finding.label),
            tuple(sorted({each.cluster for each in cause if each.cluster})),
            mask(impact) if (impact := _impact(cause)) else None,
            said if len(said) <= _LONGEST_QUOTE else f"{said[:200]} ... {said[200 - _LONGEST_QUOTE :]}",
            tuple(map(mask, finding.notes)),
            rule.why,
            finding.help and mask(finding.help),
            self.secrets.quote(finding.example, None),
            as_proved(fix, self._tree, self.secrets) if fix else None,
        )

    def _fingerprint(self, cause: Cause) -> str:
        name = min(ascii(each.identity._replace(cluster="")) for each in cause) + ascii(cause[0].finding.span.path)
        self._fingerprints[name] += 1
        return hashlib.sha256(f"{name}{self._fingerprints[name]}".encode()).hexdigest()[:24]


def _impact(cause: Cause) -> Prose | None:
    owners = [each.finding.owner for each in cause if each.finding.owner and each.finding.severity == "error"]
    if not owners:
        return None
    verb = say("build") if cause[0].stops_build else say("apply")
    names, clusters = sorted({each.id for each in owners}), sorted({each.cluster for each in owners})
    if outcome := cause[0].finding.outcome:
        return say("{} on {}", outcome, listing(clusters))
    if all(each.is_tentative for each in owners):
        return say("Flux will fail to {} {}", verb, listing(clusters))
    noun = say("Kustomization") if len(names) == 1 else say("Kustomizations")
    return say("Flux will fail to {} {} {} on {}", verb, noun, listing(names), listing(clusters))
