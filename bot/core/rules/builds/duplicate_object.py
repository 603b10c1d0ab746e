"""Two manifests that are deployed together have the same kind, namespace and name.

A copy kept its name, a file is listed twice, or a scanned directory holds both a base and its overlay. The fixes
remove a repeated entry, or a document that is an exact copy.

Bad:

    # apps/accounts.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

    # apps/copy.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}  # <- error

Good:

    @@ apps/copy.yaml
    -metadata: {name: reporter, namespace: default}
    +metadata: {name: exporter, namespace: default}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import fix_of
from bot.core.fixes.misindents import document_at
from bot.core.flux.build.layout import RESOURCE_FIELDS, Step
from bot.core.flux.build.result import FailedStep
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import msg
from bot.core.rules.finding import Finding, build_error
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import span_of_step
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.tree import File
from bot.core.source.values import text_at
from bot.core.source.yaml_edits import remove_item

_ID = re.compile(r"already registered id: (?P<kind>[^.]+)\.[^/]*/(?P<name>\S+)\.(?P<namespace>[^.\s']+)")


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    failed, built = failure.fault, failure.owner.built
    if not (isinstance(failed, FailedStep) and failed.step and built and (twice := _ID.search(failed.message))):
        return
    step, layout = failed.step, built.layout
    earlier = [each for each in layout.steps[: layout.steps.index(step)] if each.field in RESOURCE_FIELDS]
    same = [each for each in earlier if (each.reads, each.enters) == (step.reads, step.enters)]
    names = [name for each in [*earlier, step] for name in each.reads]
    copies = [
        root.nearest(("metadata", "name"))
        for name in dict.fromkeys(names)
        for root in roots_of(layout.artifact.files[name])
        if text_at(data := to_data(root.node), "kind") == twice["kind"]
        if text_at(data, "metadata", "name") == twice["name"]
    ]
    message = msg("{} {} is defined twice", twice["kind"], twice["name"])
    finding = build_error(failure.owner, message, span_of_step(failure.owner, step, fleet), twice[0], failed.message)
    if same:
        other = same[0].location.file.path if same[0].location else same[0].directory
        finding = finding.noted(msg("{} brings in the same files", other))
    elif len(copies) > 1:
        other = f"{copies[-2].file.path}:{copies[-2].line}"
        finding = replace(finding.noted(msg("the other is at {}", other)), place=copies[-1].span)
    is_relisted = any(each.directory == step.directory for each in same)
    removal = remove_item(step.location) if is_relisted and step.location else None
    fixes = fix_of(msg("remove the repeated entry"), removal, safe=True)
    if not same and len(copies) > 1 and step.reads:
        listed = layout.artifact.files[step.reads[0]]
        fixes = fix_of(msg("remove the copy"), _without_copy(step, copies[-2], copies[-1], listed))
    yield replace(finding, help=msg("rename or remove one of the two, or make one a patch"), fixes=fixes)


def _without_copy(step: Step, first: Location, copy: Location, listed: File) -> Edit | None:
    """Removes the document at `copy` if it equals the one at `first`. If it is alone in its file, unlists the file."""
    one, other = (document_at(each.file.blob.documents, each.node.start) for each in (first, copy))
    if not (one and other and other.root) or copy.file is not listed or to_data(one.root) != to_data(other.root):
        return None
    if len(list(roots_of(listed))) > 1:
        documents = listed.blob.documents
        at = documents.index(other)  # one `---` is removed with the document
        start, end = (documents[at - 1].end, other.end) if at else (0, documents[1].start)
        return Edit(listed.path, start, end, "")
    return remove_item(step.location) if step.location else None


RULE = Rule(
    "duplicate-object",
    msg("kustomize does not merge two definitions; that takes a patch."),
    failure=check,
    beyond_example=("fix",),
)
