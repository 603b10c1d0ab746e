"""A kustomization names a file or directory that Flux will not find.

Flux builds from an archive of the repository. It holds no symbolic link, nothing that `.sourceignore` or the default
patterns exclude, and nothing above the repository's root. The fix follows a rename, takes the near spelling or lets an
excluded file in. It removes the entry only if nothing shows that Flux would then prune what the entry held, and never
if the change adds the entry, the file lies on disk, or no commit has it: then it was most likely not committed.

Bad:

    # apps/kustomization.yaml
    resources: [Account.yaml]  # <- error, fixable

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    # apps/kustomization.yaml
    resources: [account.yaml]
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.kustomization_entries import unfolded
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.artifact.source_spec import without_credentials
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.build.layout import FILE_NAMES, RESOURCE_FIELDS, Blocker, Obstacle, Step
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.entry.file_index import is_manifest
from bot.core.flux.fleet import Failure, Fleet
from bot.core.flux.objects import Kustomization
from bot.core.message import Message, msg
from bot.core.rules.finding import Finding, build_error, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.missing_paths import (
    follow_rename,
    is_excluded,
    let_in,
    may_be_meant,
    nearest_meant,
    not_committed,
    why_absent,
)
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, clamp, is_within
from bot.core.source.yaml_edits import remove_item

_RESTORE = msg("name the new path if it moved, or bring it back; to delete its objects too, remove the entry")


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    blocked, owner, built = failure.fault, failure.owner, failure.owner.built
    if not isinstance(blocked, BlockedStep) or not built:
        return
    obstacle, artifact = blocked.obstacle, built.layout.artifact
    obstacle = replace(obstacle, entry=without_credentials(obstacle.entry))
    if not (wording := _wording(obstacle, artifact)):
        return
    message, said = wording
    place = fleet.locate.step(owner, blocked.step, obstacle.field)
    finding = build_error(owner, message, span_of(place, owner), obstacle.entry, said)
    if place and (edits := unfolded(place)):
        text = place.file.text
        span = Span(place.file.path, edits[0].end, text.end_of(text.line_of(edits[-1].start)))
        message = msg("entries are out of line here, so YAML reads them as one: {}", obstacle.entry)
        yield replace(finding, message=message, place=span, fixes=fix_of(msg("line the entries up"), *edits))
        return
    if obstacle.blocker is Blocker.OUTSIDE and place and place.file.is_external and not owner.external:
        said = "kustomize build failed: security; the path is not in or below the remote kustomization"
        finding = replace(finding, message=msg("a remote base may not reach {}", obstacle.entry), flux_says=said)
    name, step = obstacle.name, blocked.step
    sought = clamp(f"{name}/{FILE_NAMES[0]}") if obstacle.blocker is Blocker.NO_KUSTOMIZATION else name
    repository = Tree() if owner.external else fleet.tree
    reason = why_absent(sought, repository, artifact) if name else None
    finding = replace(finding, help=_help(obstacle, artifact, is_left_out=reason is not None))
    if obstacle.blocker is Blocker.MISSING and not reason and step and not step.fetches and place:
        history, followed = follow_rename(failure, place, obstacle.entry, fleet)
        base = None
        if history:
            finding = replace(finding, help=_RESTORE)
        elif not artifact.is_directory(name) and (advice := not_committed(failure, place, obstacle.entry, fleet)):
            finding, base = replace(finding, help=advice), fleet.earlier(ROOT)
        others = partial(_other_entry, step, obstacle, place, owner, base, is_traced=bool(history))
        yield replace(finding.noted(history), fixes=lambda: followed + others())
    else:
        fixes = let_in(name, repository) if is_excluded(sought, repository, artifact) else ()
        yield replace(finding.noted(reason), fixes=fixes)


def _help(obstacle: Obstacle, artifact: Tree, *, is_left_out: bool) -> Message:
    if is_left_out:
        return msg("keep a plain file at that path that nothing excludes, or name another")
    if obstacle.blocker is Blocker.NO_KUSTOMIZATION:
        return msg("commit a {} there that lists its manifests, or list those files here", FILE_NAMES[0])
    if obstacle.blocker is Blocker.OUTSIDE or artifact.is_directory(obstacle.name):
        return msg("correct the path, which starts at this kustomization's directory")
    return msg("commit what the entry names, or correct the path; if it is not needed, remove the entry")


def _other_entry(
    step: Step, obstacle: Obstacle, place: Location, owner: Kustomization, base: Tree | None, *, is_traced: bool
) -> tuple[Fix, ...]:
    """Corrects the entry, or removes it. A file that the build already reads is not the one that was meant.

    `is_traced` if an earlier tree has the entry's file, so that the proof knows which objects it held. `base` is
    given if the file was probably not committed, so that its author wants the entry.
    """
    assert owner.built
    layout, artifact = owner.built.layout, owner.built.layout.artifact
    used = {name for each in layout.steps for name in (*each.reads, each.enters)}
    directories = [name for name in artifact.directories if kustomization_files(artifact, name)]
    choices = [name for name in (*artifact.files, *directories) if name not in used]
    near = may_be_meant(obstacle.name, choices, owner.cluster)
    meant, title = nearest_meant(obstacle.entry, step.directory, near, base)
    edit = rewrite(place, obstacle.entry, meant)
    is_plain_path = re.fullmatch(r"[\w./@+-]+", obstacle.entry)
    is_leftover = not (meant or base) and (is_traced or not _may_be_renamed(obstacle.name, choices, place, artifact))
    removal = remove_item(place) if step.field in RESOURCE_FIELDS and is_plain_path and is_leftover else None
    return fix_of(title, edit) + fix_of(msg("remove the entry"), removal)


def _may_be_renamed(name: str, unused: list[str], place: Location, artifact: Tree) -> bool:
    """Whether something of its sort that the build does not use has its name, or stands beside it."""
    directory, own = posixpath.split(name)
    known = set(re.findall(r"[\w.@+-]+", place.file.text.chars))  # such as an entry that is commented out
    near = (
        each
        for each in unused
        if (other := posixpath.basename(each)) == own or (posixpath.dirname(each) == directory and other not in known)
    )
    if name.endswith(YAML_SUFFIXES):
        files = (artifact.files[each] for each in near if each in artifact.files and not each.endswith(FILE_NAMES))
        return any(map(is_manifest, files))
    return any(artifact.is_directory(each) and not is_within(place.file.path, each) for each in near)


def _wording(obstacle: Obstacle, artifact: Tree) -> tuple[Message, str] | None:
    entry, name = obstacle.entry, obstacle.name
    match obstacle.blocker:
        case Blocker.MISSING if artifact.is_directory(name):
            return msg("{} is a directory, where a file is needed", entry), f"read {name}: is a directory"
        case Blocker.MISSING:
            said = f"kustomize build failed: open {name}: no such file or directory"
            return msg("Flux will not find {}", entry), said
        case Blocker.OUTSIDE:
            said = "kustomize build failed: fs-security-constraint: path is not in or below the artifact's root"
            return msg("{} lies outside the repository", entry), said
        case Blocker.NO_KUSTOMIZATION:
            names = "'kustomization.yaml', 'kustomization.yml' or 'Kustomization'"
            said = f"unable to find one of {names} in directory '{name}'"
            return msg("the directory {} has no {}", entry, "kustomization.yaml"), said
    return None


RULE = Rule("missing-file", msg("One entry that kustomize cannot load stops the whole Kustomization."), failure=check)
