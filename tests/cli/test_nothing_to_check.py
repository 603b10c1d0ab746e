"""Where there is no cluster and nothing to build."""

import json

from tests.cli.running import commit, git, preflux
from tests.cli.test_action import Runner
from tests.repos import cluster, manifest


def test_check_gives_no_verdict_unless_that_is_allowed(tmp_path):
    commit(tmp_path, {"README.md": "Soon\n"})
    for options in ([], ["--base=HEAD"]):
        run = preflux("check", tmp_path, *options)
        assert (run.returncode, run.stdout.splitlines()[-1]) == (2, "Nothing was checked.")
        assert preflux("check", tmp_path, "--allow-empty", *options).returncode == 0
    assert json.loads(preflux("check", tmp_path, "--format=json").stdout)["stats"]["clusters"] == 0


def test_a_change_that_leaves_no_cluster_never_passes(tmp_path):
    commit(tmp_path, cluster() | {"apps/a.yaml": manifest("ConfigMap", "a")})
    git(tmp_path, "rm", "-r", "clusters")
    run = preflux("check", tmp_path, "--allow-empty", "--base=HEAD", "--format=markdown")
    assert run.returncode != 0
    assert "Nothing was checked · no cluster is left" in run.stdout


def test_a_repository_with_no_cluster_passes_unless_a_path_says_that_there_is_one(tmp_path):
    sha = commit(tmp_path / "origin", {"docs/README.md": "Soon\n"})
    runner = Runner(tmp_path / "origin", tmp_path / "runner").check_out(sha)
    assert runner.run("workflow_dispatch", {}).verdict == (0, [])
    assert runner.run("workflow_dispatch", {}, path="docs").verdict == (2, [])
