"""Applies proved fixes to a tree, again and again, since one repair can uncover the next fault."""

from __future__ import annotations

from msgspec import Struct

from bot.core.analysis.analyse import report_of
from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.pipeline import Analysis
from bot.core.analysis.presenting.hunks import as_saved, patch
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.proving.proof import edits_of
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.report import Diagnostic, Report
from bot.core.source.merge import edits_in_head
from bot.core.source.text import Text
from bot.core.source.tree import Tree

MAX_PASSES = 10


class Repaired(Struct, frozen=True):
    tree: Tree
    fixed: tuple[Diagnostic, ...]
    report: Report
    """Of the repaired tree."""
    patch: str
    """Of all the changes. It applies as it is, unless a Secret's value had to be masked in it."""


def repair(
    tree: Tree, context: Context = OFFLINE, *, unsafe: bool, base: Tree | None = None, merge_base: Tree | None = None
) -> Repaired:
    """Makes the fixes that `analyse` shows for the same trees. So with a base, only those of what the change brings."""
    current, fixed = tree, list[Diagnostic]()
    for passes_left in range(MAX_PASSES, -1, -1):
        analysis = Analysis(current, base, merge_base, context)
        prover, proposals = analysis.proposals(analysis.new)
        presenter = Presenter(Secrets(prover.result.fleet, prover.result.base), analysis.merge)
        shown = {it: presenter.diagnostic(it, proposals[it].fix if it in proposals else None) for it in analysis.new}
        wanted = {each: group for group, each in proposals.items() if unsafe or each.fix.safe}
        batch = prover.together(list(wanted))
        edits = edits_in_head(analysis.merge, edits_of(batch))
        if not edits or not passes_left:
            break
        fixed += [shown[wanted[each]] for each in batch]
        current = current.with_edits(edits)
    report, fleet = report_of(analysis, context, presenter, tuple(shown.values())), analysis.result.fleet
    if not fixed:
        return Repaired(tree, (), report, "")
    # A cluster that comes from the cache cannot tell which values in its files are secret.
    secrets = Secrets(fleet.with_affected(fleet.entries), analysis.result.base)
    patches = [_patch(path, tree, current, secrets) for path in current.changed_since(tree)]
    return Repaired(current, tuple(fixed), report, "".join(patches))


def fixed_files(
    head: Tree, base: Tree, context: Context = OFFLINE, *, merge_base: Tree | None = None
) -> dict[str, bytes]:
    """The head's files, once the fixes that `analyse` shows are made."""
    analysis = Analysis(head, base, merge_base, context)
    prover, proposals = analysis.proposals(analysis.new)
    edits = edits_in_head(analysis.merge, edits_of(prover.together(list(proposals.values())))) or ()
    edited = head.with_edits(edits)
    return {edit.path: edited.files[edit.path].blob.data for edit in edits}


def _patch(path: str, before: Tree, after: Tree, secrets: Secrets) -> str:
    def lines(tree: Tree) -> list[str]:
        text = tree.files[path].text if path in tree.files else Text("")
        return as_saved(secrets.lines(path, text), text)

    return patch(path, lines(before), lines(after))
