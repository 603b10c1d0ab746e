"""Where nothing shows how a directory is applied, an error stands only if it would under any root."""

from __future__ import annotations

import posixpath
import re

from bot.core.flux.artifact.ignore import is_ignored_by_git
from bot.core.flux.build.layout import Blocker
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.entry.layout import is_shared, is_unused
from bot.core.flux.objects import Kustomization
from bot.core.message import Message, msg
from bot.core.rules.finding import Finding
from bot.core.rules.schema import unknown_field
from bot.core.source.text import Span
from bot.core.source.tree import YAML_SUFFIXES, Tree, parent

_PLACEHOLDER = re.compile(
    r"(?i:replace|change.?(me|this)|overlay|overrid|overwrit|placeholder|patch(ed|.?me)|kustomiz)"
    r"|(?i:todo|tbd|fixme|your[-_ ])"
    r"|<[^<>]+>|\{\{|\$\(|%\w+%|@\w+@|__\w+__|\b[A-Z]+_[A-Z_]+\b|^\W*[A-Z][A-Z0-9]*([-_][A-Z0-9]+)*\W*$"
)
_KEPT_OUT = re.compile(r"^gotk-|secret|credential")
_ONLY_FLUX_REFUSES = ("must specify --enable-helm", "external plugins disabled")
_REPLACED = msg("an overlay that is kept elsewhere may replace it")


def doubt_from_root(judged: Finding, tree: Tree) -> Message | None:
    """Why the finding is no certain error, if the reason is its root."""
    finding, owner = judged, judged.owner
    if owner is None or not any(each.is_tentative for each in owner.lineage()):
        return None
    # In `clusters/`, a name such as `example` or `docs` may well be a cluster's.
    if is_unused(owner.cluster) and "clusters" not in owner.cluster.split("/"):
        return msg("nothing shows that a cluster applies {}, and its name suggests that none does", owner.cluster)
    if judged.stops_build and _is_generated(finding.field, owner, tree):
        return msg("the file seems to be made before the build, and left out of Git")
    is_value = not judged.stops_build and judged.rule != unknown_field.RULE.name
    if not owner.is_tentative:
        # An overlay of the base that holds its Flux Kustomization can give that patches.
        return _REPLACED if is_value and is_shared(owner.cluster) and _is_placeholder(finding.span, tree) else None
    if owner.cluster in tree.files:
        return msg("this file is taken to be applied by hand, and kubectl may accept what Flux would not")
    if finding.depends_on_kustomization_spec:
        return msg("a Flux Kustomization that is kept elsewhere may supply it")
    if any(words in finding.flux_says for words in _ONLY_FLUX_REFUSES):
        return msg("nothing shows that it is Flux that builds {}", owner.cluster)
    return _REPLACED if is_value and (is_shared(owner.cluster) or _is_placeholder(finding.span, tree)) else None


def _is_placeholder(span: Span, tree: Tree) -> bool:
    file = tree.files.get(span.path)
    written = file.text.chars[span.start : span.end] if file else ""
    return "\n" not in written and _PLACEHOLDER.search(written) is not None


def _is_generated(entry: str, owner: Kustomization, tree: Tree) -> bool:
    """A missing file of secrets or of bootstrap's, one that Git ignores, or one with a template beside it."""
    faults = (each for each in (owner.built.faults if owner.built else ()) if isinstance(each, BlockedStep))
    obstacles = (each.obstacle for each in faults if each.obstacle.blocker is Blocker.MISSING)
    if (name := next((each.name for each in obstacles if each.entry == entry), None)) is None:
        return False
    if _KEPT_OUT.search(posixpath.basename(name)) and name.endswith((*YAML_SUFFIXES, ".env")):
        return True
    stem = posixpath.splitext(name)[0]
    templates = (each for each in tree.children(parent(name)) if each.startswith(f"{stem}.") and each in tree.files)
    return is_ignored_by_git(name, tree) or any(each.count(".") > name.count(".") for each in templates)
