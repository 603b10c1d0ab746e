"""Where a pull request is spared its analysis, the full one must give the verdict that it is assumed to have."""

import random
from collections import Counter

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.analysis.context import Context
from bot.core.source.tree import Tree
from bot.github.analysis.analyses import Reach, reach
from bot.github.state.verdicts import digest_of_report
from tests.app.fleet import MAIN, config_map, flux_kustomization, listing

GENERATOR = "namespace: default\nconfigMapGenerator: [{name: page, envs: [page.txt]}]\n"
CHART = "apiVersion: v2\nname: web\nversion: 1.0.0\n"
START = MAIN | {
    "README.md": "Fleet\n",
    "docs/guide.md": "Guide\n",
    "empty/KEEP.md": "It keeps the directory.\n",
    "clusters/edge/empty.yaml": flux_kustomization("empty", "./empty"),
    "parts/page/kustomization.yaml": GENERATOR,
    "parts/page/page.txt": "A=1\n",
    "charts/web/Chart.yaml": CHART,
    "charts/web/templates/NOTES.txt": "Hello\n",
}
UNREAD = [
    {"README.md": "One\n"},
    {"README.md": "Two\n"},
    {"README.md": None},
    {"empty/OTHER.md": "So does this.\n"},
    {"docs/more.md": "More\n"},
    {"docs/guide.md": "Better\n"},
    {"workloads/blog/diagram.svg": "<svg/>\n"},
]
READ = [
    {"docs/guide.md": None},
    {"empty/KEEP.md": None},
    {"parts/page/page.txt": "A=2\n"},
    {"parts/page/page.txt": "A=1\nA=2\n"},
    {"parts/page/page.txt": None},
    {"charts/web/templates/NOTES.txt": "Goodbye\n"},
    {"workloads/page/kustomization.yaml": listing("../../parts/page")},
    {"workloads/guide/kustomization.yaml": GENERATOR.replace("envs: [page.txt]", "files: [../../docs/guide.md]")},
    {"workloads/lost/kustomization.yaml": listing("gone.yaml")},
    {"workloads/lost/gone.yaml.txt": "A template\n"},
    {"workloads/flags.yaml": config_map("flags")},
    {"workloads/blog/theme.yaml": config_map("look")},
    {".preflux.yaml": "advisory: true\n"},
    {".preflux.yaml": "paths: {docs: {rules: {remote-base: 'off'}}}\n"},
    {".sourceignore": "*.txt\n"},
    dict.fromkeys(MAIN),
]


def tree(files):
    return Tree.of({path: text.encode() for path, text in files.items() if text is not None})


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    context = Context(cache=tmp_path_factory.mktemp("cache"))
    return lambda head, base, merge_base: digest_of_report(analyse(head, base, context, merge_base=merge_base))


def test_no_verdict_changes_unseen(verdict):
    draw, seen = random.Random(1), Counter()

    def edited(files):
        edits = draw.sample(UNREAD, draw.randint(0, 2)) + draw.sample(READ, draw.choice([0, 1, 1, 2]))
        return files | {path: text for edit in edits for path, text in edit.items()}

    for _ in range(300):
        start = edited(START)
        head, earlier = edited(start), edited(start) if draw.random() < 0.3 else start
        head, merge_base, earlier, tip = trees = [tree(each) for each in (head, start, earlier, edited(earlier))]
        seen[found := reach(*trees)] += 1
        if found in (Reach.UNREAD, Reach.NO_CHANGE):
            assumed = verdict(head, earlier, merge_base) if found is Reach.UNREAD else verdict(tip, tip, tip)
            assert verdict(head, tip, merge_base) == assumed, [sorted(each.files) for each in trees]
    assert min(seen[each] for each in Reach) >= 20


@pytest.mark.parametrize("edit", READ, ids=lambda edit: next(iter(edit)))
def test_what_a_build_may_read_is_analysed(edit):
    head = START | {"workloads/lost/kustomization.yaml": listing("gone.yaml"), "workloads/more.yaml": ""}
    assert reach(tree(head), tree(START), tree(START), tree(START | edit)) in (Reach.NEAR, Reach.FAR)
