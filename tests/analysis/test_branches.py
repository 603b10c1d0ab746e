import pytest

from bot.core.analysis.branches import followed_branches
from bot.core.source.tree import Tree

OURS, OTHER = "ssh://git@git.example.com/Example/fleet", "https://git.example.com/example/other"


def source(ref, url=OURS, name="apps"):
    address = f'url: "{url}", ' if url else ""
    return f"kind: GitRepository\nmetadata: {{name: {name}}}\nspec: {{{address}ref: {ref}}}\n"


def sync(ref, kind="GitRepository"):
    return f"{{sync: {{kind: {kind}, url: {OTHER}, ref: {ref}}}}}"


@pytest.mark.parametrize(
    ("files", "branches"),
    [
        ({"a.yaml": source("{branch: staging}")}, {"staging"}),
        ({"a.yaml": source("{branch: staging}").encode("utf-16")}, {"staging"}),
        ({"a.yaml": source("{branch: a, name: refs/heads/env/b}")}, {"env/b"}),
        ({"a.yaml": source("{}")}, {"master"}),
        ({"a.yaml": source("{branch: a, tag: v1}") + "---\n" + source("{branch: a, commit: abc}")}, set()),
        ({"a.yaml": source("{name: refs/pull/1/head}")}, set()),
        ({"a.yaml": source("{branch: staging}", OTHER)}, set()),
        ({"c/gotk-sync.yaml": source("{branch: a}", OTHER), "b.yaml": source("{branch: b}", OTHER)}, {"a", "b"}),
        ({"patch.yaml": source("{branch: a}", "", "flux-system"), "b.yaml": source("{branch: b}", "")}, {"a"}),
        ({"a.yaml": f"kind: FluxInstance\nspec: {sync('refs/heads/live')}\n"}, {"live"}),
        ({"a.yaml": f"kind: FluxInstance\nspec: {sync('latest', 'OCIRepository')}\n"}, set()),
        ({"a.yaml": f"kind: HelmRelease\nspec: {{values: {{instance: {sync('refs/heads/live')}}}}}\n"}, {"live"}),
        ({"values.yaml": f"instance: {sync('refs/heads/live')}\n"}, {"live"}),
        ({"a.yaml": "kind: GitRepository\n  [broken\n---\n" + source("{branch: a}")}, {"a"}),
        ({"a.yaml": "- GitRepository\n---\nkind: GitRepository\nspec: 3\n"}, set()),
        ({".preflux.yaml": "branches: [a, 1.30]\n"}, {"a", "1.30"}),
    ],
)
def test_followed_branches(files, branches):
    tree = Tree.of({path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()})
    assert followed_branches(tree, ["https://git.example.com/example/fleet.git"]) == branches
