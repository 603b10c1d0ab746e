"""A cluster's findings as plain data, which needs none of its objects and holds no Secret's value."""

from __future__ import annotations

from msgspec import Struct

from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.tree_result import TreeResult
from bot.core.flux.objects import Kustomization
from bot.core.message import Message
from bot.core.rules.finding import Consequence, Finding, Hook, Severity
from bot.core.source.text import Span


class _Shown(Struct, frozen=True):
    """The fields of a `Finding` that a report shows as they are."""

    consequence: Consequence
    message: Message
    subject: str
    field: str
    label: Message | None
    outcome: Message | None
    flux_says: str
    notes: tuple[Message, ...]
    help: Message | None
    example: str
    doubts: tuple[Message, ...]
    group_key: str
    rule: str
    hook: Hook
    level: Severity | None


class CachedFinding(Struct, frozen=True):
    shown: _Shown
    span: Span
    owner: tuple[str, str, str]
    is_tentative: bool
    may_have_fix: bool
    is_off: bool
    suppression_reason: str | None
    """The reason that an ignore comment gives."""

    def to_finding(self) -> Finding:
        owner = Kustomization(*self.owner, {}, None, is_tentative=self.is_tentative)
        shown = {name: getattr(self.shown, name) for name in _Shown.__struct_fields__}
        return Finding(place=self.span, owner=owner, **shown)


def cached_findings(result: TreeResult, secrets: Secrets) -> tuple[CachedFinding, ...]:
    turned_off = set(result.turned_off)

    def cached(finding: Finding) -> CachedFinding:
        assert finding.owner
        owner, masked = finding.owner, secrets.finding(finding)
        return CachedFinding(
            _Shown(*(getattr(masked, name) for name in _Shown.__struct_fields__)),
            finding.span,
            (owner.cluster, owner.namespace, owner.name),
            owner.is_tentative,
            bool(finding.fixes),
            finding in turned_off,
            result.ignored.get(finding),
        )

    return tuple(map(cached, result.everything))
