"""Judges a head beside its base, and tells what the change brings."""

from __future__ import annotations

from dataclasses import replace

from bot.core.analysis.compare import split
from bot.core.analysis.context import Context
from bot.core.analysis.head_lines import edits_in_head
from bot.core.analysis.judge import Examiner
from bot.core.analysis.prove import Proposal, Prover
from bot.core.analysis.verdict import Cause, Verdict, causes
from bot.core.errors import PrefluxError
from bot.core.settings.model import FILE_NAME
from bot.core.settings.read import settings_of
from bot.core.source.merge import Landing, landing
from bot.core.source.tree import Tree


class Blame:
    def __init__(self, head: Tree, tip: Tree | None, fork: Tree | None, context: Context) -> None:
        examiner = Examiner(context)
        self.merge = Landing(head, head, Tree()) if tip is None else _landing(head, tip, fork)
        self.before: Verdict | None = None
        self.base_failure: str | None = None
        """Why the base got no verdict. It then counts as empty, or no change could ever repair it."""
        if tip is not None:
            try:
                self.before = examiner.examine(self.merge.base, more_entries=settings_of(self.merge.result).entries)
            except PrefluxError as error:
                self.before, self.base_failure = examiner.examine(Tree()), str(error)
        self.verdict = examiner.examine(self.merge.result, self.before.fleet if self.before else None)
        new, old = split(self.verdict, self.before) if self.before else (list(self.verdict.findings), [])
        self.new, self.old = causes(new), causes(old)
        self.prover = Prover(examiner, self.verdict)

    def proposals(self) -> dict[Cause, Proposal]:
        """For each new cause, its best fix, if that holds and can be made in the head."""
        # A fix also reaches the clusters in which its cause is old, so it is proved for all of them.
        whole = {each: cause for cause in causes(self.verdict.findings) for each in cause}
        wholes = {cause: whole[cause[0]] for cause in self.new}
        fixes = self.prover.best_fixes(list(wholes.values()))
        return {
            cause: Proposal(everywhere, fixes[everywhere])
            for cause, everywhere in wholes.items()
            if everywhere in fixes and edits_in_head(self.merge, fixes[everywhere].edits)
        }


def _landing(head: Tree, tip: Tree, fork: Tree | None) -> Landing:
    merge = landing(head, tip, fork)
    if merge.conflict is None:
        return merge
    # The settings are the tip's even so, and a head that left them alone has not changed them.
    is_edited = _settings_in(head) != _settings_in(merge.base)
    head = head if is_edited else _with_settings(head, tip)
    return replace(merge, head=head, result=head, base=_with_settings(merge.base, tip))


def _settings_in(tree: Tree) -> str | None:
    return tree.files[FILE_NAME].blob.digest if FILE_NAME in tree.files else None


def _with_settings(tree: Tree, source: Tree) -> Tree:
    files = {name: file for name, file in tree.files.items() if name != FILE_NAME}
    return replace(tree, files=files | ({FILE_NAME: source.files[FILE_NAME]} if FILE_NAME in source.files else {}))
