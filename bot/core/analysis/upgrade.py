"""A change that states other versions of Flux or Kubernetes must pass with those too, as a trial of the upgrade."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.analysis.tree_result import TreeResult
from bot.core.message import msg
from bot.core.settings.model import FILE_NAME


def with_upgrade(result: TreeResult, upgraded: TreeResult) -> TreeResult:
    """Adds what is found only with the new versions, or is an error only with those."""
    seen = {each.identity for each in result.everything}
    mild = {each.identity for each in result.findings if not each.fails}
    worse = {each.identity for each in upgraded.findings if each.fails and each.identity in mild}
    note = msg("this is with the versions that the change sets in {}", FILE_NAME)
    added = replace(
        upgraded,
        findings=tuple(it.noted(note) for it in upgraded.findings if it.identity in worse or it.identity not in seen),
        ignored={each: reason for each, reason in upgraded.ignored.items() if each.identity not in seen},
        turned_off=tuple(each for each in upgraded.turned_off if each.identity not in seen),
    )
    return replace(result, findings=tuple(it for it in result.findings if it.identity not in worse)).joined(added)
