"""From files to what people read: awkward text, wherever it is written, stays text."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from bot.report.json_format import as_json
from bot.report.markdown.finding import in_full
from bot.report.markdown.summary import summary, title
from bot.report.text.summary import as_text
from tests.repos import check, cluster, deployment, manifest

AWKWARD = (
    "@STRANGER` <b>STRANGER</b> | [STRANGER](x)\n```suggestion\n::error::STRANGER ##[error] \x1b[2J\u202e\r# STRANGER"
)
QUOTED = json.dumps(AWKWARD)


def listing(text):
    return {"apps/kustomization.yaml": text}


PLACES = {
    "a file's name": {f"apps/{AWKWARD.replace('/', '')}\udcff.yaml": manifest("ConfigMap", "a", None)},
    "a broken file's name": {f"apps/{AWKWARD.replace('/', '')}.yaml": "a: ["},
    "a cluster's name": cluster("@STRANGER`<b>") | {"apps/a.yaml": manifest("ConfigMap", "a", None)},
    "a name": {"apps/a.yaml": manifest("ConfigMap", QUOTED)},
    "a namespace": {"apps/a.yaml": manifest("ConfigMap", "a", QUOTED)},
    "a kind": {"apps/a.yaml": manifest(QUOTED, "a")},
    "a version": {"apps/a.yaml": manifest("ConfigMap", "a", api_version=QUOTED)},
    "a key": {"apps/a.yaml": deployment(container=f"{QUOTED}: 1")},
    "a repeated key": {"apps/a.yaml": manifest("ConfigMap", "a", body=f"data:\n  {QUOTED}: a\n  {QUOTED}: b\n")},
    "a value": {"apps/a.yaml": deployment(container=f"imagePullPolicy: {QUOTED}")},
    "no YAML": {"apps/a.yaml": manifest("ConfigMap", "a", body=AWKWARD)},
    "an entry": listing(f"resources: [{QUOTED}]"),
    "a patch": listing(f"resources: []\npatches: [{{patch: {QUOTED}}}]"),
    "a path": cluster(path=QUOTED),
    "a dependency": cluster(spec=f"dependsOn: [{{name: {QUOTED}}}]") | listing("resources: []"),
    "a setting": {".preflux.yaml": f"rules: {{{QUOTED}: 'off'}}"} | listing("resources: []"),
}


def assert_stays_text(report):
    for markdown in (summary(report), *map(in_full, report.findings)):
        markdown.encode()
        blocks = MarkdownIt("commonmark").enable("table").parse(markdown)
        tokens = [token for block in blocks for token in block.children or [block]]
        assert [
            t.content for t in tokens if "stranger" in t.content.lower() and t.type not in ("code_inline", "fence")
        ] == []
        assert "suggestion" not in [token.info for token in tokens]
        assert not re.search("[\x1b\u202e\r]", markdown)
    assert "stranger" not in title(report).lower()
    terminal = re.sub(r"\x1b\[[\d;]*m", "", as_text(report))
    terminal.encode()
    assert not re.search(r"[\x1b\u202e\r]|##\[|^\s*::", terminal, re.MULTILINE)
    assert not re.search("[\x1b\r]", as_json(report).encode().decode())


@pytest.mark.parametrize("place", PLACES)
def test_awkward_text_stays_text(place):
    report = check(cluster() | PLACES[place], cluster() | {"apps/old.yaml": manifest("ConfigMap", "old")})
    assert "STRANGER" in repr(report)
    assert_stays_text(report)
