"""The files in which a new image tag can matter to a change's findings, so that other tags need no new analysis.

A tag does not alter which clusters there are, what they read or which hosts are trusted. So it can act on the findings
only through a cluster that the analysis walked, or through one that a version is expected to pass first.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from zlib import crc32

from msgspec.structs import replace

from bot.core.analysis.analyse import report_of
from bot.core.analysis.context import Context
from bot.core.analysis.diff.rollout import production_and_staging
from bot.core.analysis.pipeline import Analysis
from bot.core.analysis.presenting.present import Presenter
from bot.core.analysis.report import Report
from bot.core.analysis.unread import differing_files
from bot.core.settings.read import settings_files
from bot.core.source.tree import YAML_SUFFIXES, Tree

Footprint = frozenset[int]
"""Short hashes of the paths, since it is stored for each pull request. A collision only costs an analysis."""

_BEFORE_TAG = rb"""\b(?:(?:tag|newTag|imageTag|digest): +["']?|image: +["']?[\w./-]+(?::\d+/[\w./-]+)?[:@])"""
_TAG = re.compile(rb"(%b)\w(?:[\w.:@+-]*\w)?" % _BEFORE_TAG)
_REF = re.compile(rb"\bref\b")
"""The tag in a source's `ref` chooses other manifests."""


def analyse_with_footprint(
    head: Tree, base: Tree | None, merge_base: Tree | None, context: Context, *, with_fixes: bool = True
) -> tuple[Report, Footprint | None]:
    """There is no footprint if any file can matter. To prove the fixes takes more builds."""
    analysis = Analysis(head, base, merge_base, context)
    presenter = Presenter(analysis.secrets, analysis.merge)
    new = analysis.diagnostics(presenter) if with_fixes else map(presenter.diagnostic, analysis.new)
    return report_of(analysis, context, presenter, tuple(new)), _footprint(analysis)


def _footprint(analysis: Analysis) -> Footprint | None:
    merge, asked = analysis.merge, analysis.asked_by_compared()
    if analysis.before is None or analysis.base_failure or asked.is_everything:
        return None
    changed = differing_files(merge.head, merge.merge_base or merge.base) | differing_files(merge.result, merge.base)
    with_findings = (each.span.path for group in analysis.new for each in group)
    return frozenset(map(_hash, (*asked.read, *changed, *with_findings, *_files_of_staging(analysis))))


def _files_of_staging(analysis: Analysis) -> Iterator[str]:
    for bump in analysis.changes.bumps if analysis.changes else ():
        others = {name for each in bump.elsewhere for name in each.clusters}
        production, staging = production_and_staging({*bump.clusters, *others})
        if bump.of == "image" and not production.isdisjoint(bump.clusters):
            yield from (path for each in analysis.result.fleet.summaries if each.name in staging for path in each.files)


def with_earlier_tags(tip: Tree, earlier: Tree, footprint: Footprint) -> Tree:
    """The tip, but with the earlier text of each file outside the footprint in which only tags of images differ."""
    settings = settings_files(tip)  # a house rule may name an image
    retagged = {
        name: earlier.files[name]
        for name in tip.changed_since(earlier, YAML_SUFFIXES)
        if name in earlier.files and name not in settings and _hash(name) not in footprint
        if not _REF.search(text := tip.files[name].blob.data)
        if _TAG.sub(rb"\1\0", text) == _TAG.sub(rb"\1\0", earlier.files[name].blob.data)
    }
    return replace(tip, files={**tip.files, **retagged}) if retagged else tip


def _hash(path: str) -> int:
    return crc32(os.fsencode(path)) & 0xFFFF
