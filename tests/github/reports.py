"""Reports made by hand, so that what is done with one can be tested without an analysis."""

import hashlib

from bot.core.analysis.report import Coverage, Diagnostic, Excerpt, Excuse, Hunk, ProvedFix, Report, Stats
from bot.core.message import msg


def finding(name="web", path="apps/a.yaml", line=4, **fields):
    defaults = {
        "fingerprint": hashlib.sha256(name.encode(errors="replace")).hexdigest(),
        "rule": "missing-namespace",
        "severity": "error",
        "message": msg("ServiceAccount {} has no namespace", name),
        "end_line": line,
        "column": 1,
        "end_column": 2,
        "excerpt": Excerpt(line, ()),
        "excuse": Excuse("missing-namespace"),
    }
    return Diagnostic(path=path, line=line, **defaults | fields)


def hunk(path="apps/a.yaml", line=4, old=("  name: web",), new=("  name: web", "  namespace: shop")):
    return Hunk(path, line, old, new)


def fix(*hunks, **fields):
    defaults = {"title": msg("add the namespace"), "safe": False, "patch": "@@ -4 +4,2 @@\n+  namespace: shop\n"}
    return ProvedFix(hunks=hunks or (hunk(),), **defaults | fields)


def report(*findings, **fields):
    return Report(findings, **{"unchecked": (), "stats": Stats(1, 2, 5), "coverage": Coverage(1, 1)} | fields)
