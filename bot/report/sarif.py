"""A report as SARIF 2.1.0, in the form that GitHub's code scanning takes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from textwrap import shorten
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from bot.core.analysis.report import Diagnostic, Hunk, ProvedFix, Report
from bot.core.memo import grouped
from bot.core.source.tree import Tree
from bot.report.paths import path_under
from bot.report.visible import visible
from bot.report.wording import headline, plain

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_DESCRIPTION = 1024

Json = dict[str, Any]


class Sarif(Struct, frozen=True):
    tree: Tree
    """What was analysed. Only its line endings are read, which a fix must keep."""
    root: str = ""
    """Where the tree lies in its checkout."""

    def log(self, report: Report, docs: Mapping[str, str], version: str) -> str:
        """The base's faults are results too: code scanning would take a missing one for repaired."""
        results = [self._result(each, "new" if report.coverage else None) for each in report.findings]
        results += [self._result(each, "unchanged") for each in report.existing]
        rules = [_rule(name, docs[name]) for name in sorted({each["ruleId"] for each in results})]
        run = {
            "tool": {"driver": {"name": "preflux", "version": version, "rules": rules}},
            "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": list(self._notes(report))}],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }
        return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)

    def _result(self, finding: Diagnostic, state: str | None) -> Json:
        region = _region(finding.line, finding.column, finding.end_line, finding.end_column)
        result = {
            "ruleId": finding.rule,
            "level": finding.severity,
            "message": _message(plain(finding)),
            "locations": [{"physicalLocation": self._file(finding.path) | {"region": region}}],
            # GitHub reads only primaryLocationLineHash. upload-sarif adds that, and warns if it finds another there.
            "partialFingerprints": {"preflux/v1": finding.fingerprint},
            "baselineState": state,
            "fixes": finding.fix and self._fixes(finding.fix),
        }
        return {key: value for key, value in result.items() if value}

    def _fixes(self, fix: ProvedFix) -> list[Json]:
        by_path = grouped(fix.hunks, lambda hunk: hunk.path)
        if fix.masked or not by_path.keys() <= self.tree.files.keys():
            return []  # SARIF cannot make a file, and a masked fix would overwrite a Secret's value
        changes = [self._file(path) | {"replacements": [*map(self._replacement, its)]} for path, its in by_path.items()]
        description = _message(visible(str(fix.title)))
        return [{"description": description, "artifactChanges": changes, "properties": {"safe": fix.safe}}]

    def _replacement(self, hunk: Hunk) -> Json:
        text = self.tree.files[hunk.path].text
        inserted = text.ending_near(hunk.line).join(hunk.new)
        if not hunk.new and text.lines[hunk.end_line - 1].endswith("\n"):
            deleted = _region(hunk.line, 1, hunk.end_line + 1, 1)
        else:
            deleted = _region(hunk.line, 1, hunk.end_line, len(text.content_of(hunk.end_line)) + 1)
        return {"deletedRegion": deleted, "insertedContent": {"text": inserted}}

    def _notes(self, report: Report) -> Iterator[Json]:
        for gap in report.unchecked:
            yield self._note("warning", f"not checked: {gap.reason}", gap.path)
        # GitHub would open an alert for a result even if it were marked as suppressed.
        for each in report.ignored:
            yield self._note("note", f"ignored: {each.finding.message} ({each.reason})", each.finding.path)
        for assumption in report.assumptions:
            yield self._note("note", f"assumed: {assumption}")

    def _note(self, level: str, words: str, *paths: str) -> Json:
        locations = [{"physicalLocation": self._file(path)} for path in paths]
        return {"level": level, "message": _message(visible(words)), "locations": locations}

    def _file(self, path: str) -> Json:
        return {"artifactLocation": {"uri": quote(os.fsencode(path_under(self.root, path)))}}


def _rule(name: str, doc: str) -> Json:
    return {
        "id": name,
        "shortDescription": {"text": name.replace("-", " ").capitalize()},
        "fullDescription": {"text": shorten(headline(doc), _LONGEST_DESCRIPTION)},
        "help": {"text": doc, "markdown": doc},
    }


def _region(line: int, column: int, end_line: int, end_column: int) -> Json:
    return {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column}


def _message(words: str) -> Json:
    """In a message, `{0}` is a placeholder and `[text](target)` is a link."""
    return {"text": words.replace("{", "{{").replace("}", "}}").replace("](", "]\\(")}
