"""A report's places, as seen from another directory than the root that was analysed."""

from __future__ import annotations

import posixpath

from msgspec.structs import replace

from bot.core.analysis.report import Diagnostic, Report, Unchecked
from bot.core.source.tree import is_external


def under(root: str, report: Report) -> Report:
    """`root` is the way to the analysed root. Paths inside sentences and patches stay as Flux would see them."""
    return replace(
        report,
        findings=tuple(finding_under(root, each) for each in report.findings),
        existing=tuple(finding_under(root, each) for each in report.existing),
        ignored=tuple(replace(each, finding=finding_under(root, each.finding)) for each in report.ignored),
        unchecked=tuple(gap_under(root, each) for each in report.unchecked),
    )


def finding_under(root: str, finding: Diagnostic) -> Diagnostic:
    if fix := finding.fix:
        fix = replace(fix, hunks=tuple(replace(hunk, path=path_under(root, hunk.path)) for hunk in fix.hunks))
    gone = finding.deletion and replace(finding.deletion, path=path_under(root, finding.deletion.path))
    return replace(finding, path=path_under(root, finding.path), fix=fix, deletion=gone)


def gap_under(root: str, gap: Unchecked) -> Unchecked:
    return replace(gap, path=path_under(root, gap.path))


def path_under(root: str, path: str) -> str:
    return posixpath.normpath(f"{root}/{path}") if root and not is_external(path) else path
