"""Decides whether a document's own text is why a build fails. kustomize has the last word."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec.structs import replace

from bot.core.errors import LimitError
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.layout import RESOURCE_FIELDS, Step
from bot.core.flux.build.result import BrokenDocument, BuildFault
from bot.core.source.document import Document, Problem
from bot.core.source.keys import non_string_keys, repeated_keys
from bot.core.source.tree import File, Tree

_PLAIN_WORDS = re.compile(r"(?:[a-z ]|'.')+")
_NO_IDENTITY = re.compile("missing (kind|metadata|Resource metadata)")
_BAD_KEY = re.compile("already defined at line|unsupported type: map|invalid map key|duplicate merge key")


def refuse_if_past_limit(file: File, *documents: Document) -> None:
    for problem in (each.problem for each in documents if each.problem and each.problem.past_limit):
        raise LimitError(f"{file.path} is past a limit: {problem.message}")


def broken_patches(kustomize: Kustomize, artifact: Tree, step: Step, complaint: str) -> Iterable[BuildFault]:
    """The documents of a failed patch whose YAML is broken."""
    files = [artifact.files[name] for name in step.reads]
    parts = [(file, document) for file in files for document in file.blob.documents]
    if not files and step.location:
        text = step.location.nearest(("patch",), any_case=True)
        parts = [(text.file, document) for document in text.embedded()]
    return [
        BrokenDocument(file, document, complaint, step)
        for file, document in parts
        if (document.problem and refused(kustomize, file, document, step))
        or (_BAD_KEY.search(complaint) and (repeated_keys(document.root) or non_string_keys(document.root)))
    ]


def broken_manifests(kustomize: Kustomize, artifact: Tree, step: Step, complaint: str) -> Iterable[BuildFault]:
    """Where the two parsers differ: kustomize reads only a part of a document, or refuses one that we can read."""
    for name in step.reads if step.field in RESOURCE_FIELDS else ():
        file = artifact.files[name]
        for document in file.blob.documents:
            if document.problem and _NO_IDENTITY.search(complaint) and not refused(kustomize, file, document, step):
                yield BrokenDocument(file, document, complaint, step)
            if not document.root or "MalformedYAMLError" not in complaint:
                continue
            data = file.text.chars[document.start : document.end].encode()
            said = kustomize.syntax_complaint(data, file.path, is_kustomization=False) or ""
            if found := re.search(r"yaml: (?:line (\d+): )?(.*?)(?: in File: .*)?$", said):
                offset = file.text.start_of(file.text.line_of(document.start) + int(found[1] or 1) - 1)
                problem = Problem(
                    found[2] if _PLAIN_WORDS.fullmatch(found[2]) else "kustomize refuses it", offset, offset
                )
                yield BrokenDocument(file, replace(document, root=None, problem=problem), said, step)


def refused(kustomize: Kustomize, file: File, document: Document, step: Step | None) -> BrokenDocument | None:
    """No two YAML parsers agree everywhere, so a syntax error stands only if kustomize sees one too."""
    refuse_if_past_limit(file, document)
    whole = step is None or not file.blob.editable
    data = file.blob.data if whole else file.text.chars[document.start : document.end].encode()
    complaint = kustomize.syntax_complaint(data, file.path, is_kustomization=step is None)
    return BrokenDocument(file, document, complaint, step) if complaint else None
