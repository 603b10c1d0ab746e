"""`preflux diff`, in a process of its own."""

import pytest

from tests.cli.running import commit, git, preflux
from tests.repos import cluster, deployment, manifest


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path, cluster() | {"apps/web.yaml": deployment()})
    git(tmp_path, "switch", "--create", "topic")
    return tmp_path


def test_it_shows_this_branchs_change_and_not_what_the_base_gained(repo):
    git(repo, "switch", "main")
    commit(repo, {"apps/later.yaml": manifest("ConfigMap", "later")})
    git(repo, "switch", "topic")
    (repo / "apps/web.yaml").write_text(deployment(container="args: [--fast]"))
    run = preflux("diff", repo, "--base", "main", "--offline", "--entry", "clusters/prod")
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout == (
        "changed Deployment `default/web`\n@@ spec.template.spec.containers[main] @@\n+ args:\n+   - --fast\n\n"
        "1 object changed on `clusters/prod`.\n"
    )


def test_a_broken_build_is_named_and_removes_nothing(repo):
    (repo / "apps/web.yaml").write_text("a: [\n")
    run = preflux("diff", repo, "--base", "main")
    assert (run.returncode, "removed" in run.stdout) == (0, False)
    assert "Kustomization `flux-system/apps` does not build after this change" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "said"), [((), "--base"), (("--base", "nowhere"), "`nowhere`, which is no branch, tag or commit")]
)
def test_it_needs_a_base(repo, arguments, said):
    run = preflux("diff", repo, *arguments)
    assert (run.returncode, said in run.stderr) == (2, True)
