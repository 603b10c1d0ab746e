"""Where a pull request is spared its analysis, the full one must give the verdict that it is assumed to have."""

import random
from collections import Counter

import pytest

from bot.core.analysis.context import Context
from bot.core.analysis.footprint import analyse_with_footprint, with_earlier_tags
from bot.core.analysis.reach import Reach, reach
from bot.core.source.tree import Tree
from bot.github.state.verdicts import digest_of_report
from tests.app.fleet import MAIN, cluster, config_map, flux_kustomization, listing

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
def analysed(tmp_path_factory):
    """It gives the report's digest and the footprint."""
    context = Context(cache=tmp_path_factory.mktemp("cache"))

    def run(*trees):
        report, footprint = analyse_with_footprint(*trees, context)
        return digest_of_report(report), footprint

    return run


@pytest.fixture(scope="module")
def verdict(analysed):
    return lambda *trees: analysed(*trees)[0]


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


def pod(name, tag):
    start = f"apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}, namespace: default}}\n"
    return f"{start}spec:\n  containers:\n    - name: main\n      image: example.com/{name}:{tag}\n"


STAGES = ("prod", "staging", "lab")
FLEET = {
    **{path: text for name in STAGES for path, text in cluster(name).items()},
    **{f"{name}/web.yaml": pod("web", "1.0.0") for name in STAGES},
    "parts/db/db.yaml": pod("db", "1.0.0"),
    "parts/db/kustomization.yaml": listing("db.yaml"),
    "lab/db/kustomization.yaml": listing("../../parts/db"),
}
PROPOSED = {
    "a bump that staging has not had": {"prod/web.yaml": pod("web", "1.1.0")},
    "a bump in the lab": {"lab/web.yaml": pod("web", "1.1.0")},
    "a second reader of a part": {"prod/db/kustomization.yaml": listing("../../parts/db")},
    "a new cluster": cluster("new", "./parts/db"),
    "a lost cluster": dict.fromkeys(cluster("lab")),
    "a fault": {"staging/flags.yaml": config_map("flags")},
    "a broken build": {"staging/lost/kustomization.yaml": listing("gone.yaml")},
    "settings": {".preflux.yaml": "rules: {remote-base: 'off'}\n"},
    "a document": {"README.md": "Fleet\n"},
}


def test_no_new_tag_changes_a_verdict_unseen(analysed):
    start, spared, changed = tree(FLEET), set(), set()
    for name, files in PROPOSED.items():
        head = tree(FLEET | files)
        old, footprint = analysed(head, start, start)
        for path in (*(f"{it}/web.yaml" for it in STAGES), "parts/db/db.yaml"):
            tip = tree(FLEET | {path: FLEET[path].replace("1.0.0", "latest")})
            if reach(head, start, start, tip, footprint) is Reach.UNREAD:
                spared.add((name, path))
            if analysed(head, tip, start)[0] != old:
                changed.add((name, path))
    assert not spared & changed
    assert {("a bump that staging has not had", "staging/web.yaml"), ("a new cluster", "parts/db/db.yaml")} <= changed
    assert {("a bump in the lab", "prod/web.yaml"), ("a bump that staging has not had", "parts/db/db.yaml")} <= spared


@pytest.mark.parametrize(
    ("old", "new", "is_tag"),
    [
        ("image: a/b:1 # marker", "image: a/b:2@sha256:0f # marker", True),
        ('image: "host:5000/b:1"', 'image: "host:5000/b:2"', True),
        ("image: {tag: v1}", "image: {tag: v2}", True),
        ("newTag: v1", "newTag: v2", True),
        ("sourceRef: {kind: GitRepository}\ntag: v1", "sourceRef: {kind: GitRepository}\ntag: v2", True),
        ("image: host:5000/b:1", "image: host:5000/c:1", False),
        ("image: a/b:1", "image: a/c:1", False),
        ("tag: v1", "tag: v1:", False),
        ("tag: v1", "tag: v2 # preflux: ignore[x] y", False),
        ("tag: v1\nreplicas: 1", "tag: v2\nreplicas: 2", False),
        ("kind: OCIRepository\nref: {tag: v1}", "kind: OCIRepository\nref: {tag: v2}", False),
    ],
)
def test_what_counts_as_a_new_tag(old, new, is_tag):
    for path in ("a.yaml", ".preflux.yaml"):
        earlier = tree({path: old})
        seen = with_earlier_tags(tree({path: new}), earlier, frozenset())
        assert (not seen.changed_since(earlier)) == (is_tag and path == "a.yaml")
