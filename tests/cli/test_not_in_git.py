"""A file that lies on disk, and that a commit would lack."""

import json
import re
import shlex
import subprocess

import pytest

from tests.cli.running import commit, git, preflux, write
from tests.repos import check, cluster, deployment, fixed, manifest

LIST, OLD = "apps/kustomization.yaml", "resources: [old.yaml]\n"
BASE = cluster() | {"apps/old.yaml": manifest("ConfigMap", "old"), LIST: OLD}
NEW = manifest("ConfigMap", "new")
MORE = cluster()["clusters/prod/apps.yaml"].replace("apps", "more")
CHART = {"chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n", "chart/values.yaml": "{}\n"}
SOURCE = "{kind: GitRepository, name: flux-system, namespace: flux-system}"
RELEASE = f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web, namespace: default}}
spec:
  interval: 1h
  chart:
    spec: {{chart: ./chart, sourceRef: {SOURCE}, valuesFiles: [chart/values.yaml, values/new.yaml]}}
"""
FORGOTTEN = {
    "resource": ({LIST: "resources: [old.yaml, new.yaml]\n"}, {"apps/new.yaml": NEW}),
    "directory": (
        {LIST: "resources: [old.yaml, new]\n"},
        {"apps/new/a.yaml": NEW, "apps/new/kustomization.yaml": "resources: [a.yaml]\n"},
    ),
    "generator": (
        {LIST: OLD + "configMapGenerator: [{name: env, namespace: default, envs: [new.env]}]\n"},
        {"apps/new.env": "A=b\n"},
    ),
    "patch": ({LIST: OLD + "patches: [{path: new.yaml}]\n"}, {"apps/new.yaml": BASE["apps/old.yaml"]}),
    "spec.path": ({"clusters/prod/more.yaml": MORE}, {"more/new.yaml": NEW}),
    "valuesFiles": (CHART | {"apps/old.yaml": RELEASE}, {"values/new.yaml": "a: b\n"}),
}


def forget(path, added, forgotten):
    commit(path, BASE)
    git(write(path, added), "add", "--all")
    return write(path, forgotten)


@pytest.mark.parametrize(("added", "forgotten"), FORGOTTEN.values(), ids=FORGOTTEN)
def test_it_is_said_first_with_a_command_that_mends_it(tmp_path, added, forgotten):
    repo = forget(tmp_path, added, forgotten | {"notes.yaml": "to: do\n"})
    counted, refused = preflux("check", "--base=HEAD", cwd=repo), preflux("check", "--tracked", cwd=repo / "apps")
    assert (counted.returncode, refused.returncode) == (0, 1)
    for run in (counted, refused):
        assert run.stdout.startswith(f"not added to Git: {len(forgotten)} file")
        assert not re.search("notes.yaml|remove the entry|fix(es)? available", run.stdout)
    assert re.search(r"^help: add `.*` to Git$", refused.stdout, re.MULTILINE)
    subprocess.run(re.search("run `(git add .*)`", refused.stdout)[1], shell=True, cwd=repo / "apps", check=True)
    assert git(repo, "ls-files", "--others") == "notes.yaml"


@pytest.mark.parametrize("flags", [[], ["--base=HEAD"]])
@pytest.mark.parametrize("kind", ["resource", "directory", "spec.path"])
def test_an_ignored_file_gets_other_advice_and_no_fix(tmp_path, kind, flags):
    added, forgotten = FORGOTTEN[kind]
    repo = forget(tmp_path, added | {".gitignore": "new*\n"}, forgotten)
    git(repo, *(["status"] if flags else ["commit", "-m", "so that the entry is not new"]))
    report = json.loads(preflux("check", repo, "--format=json", *flags).stdout)
    assert report["not_in_git"] == [{"path": path, "ignored": True} for path in forgotten]
    assert [(each["fix"], ".gitignore" in each["help"]) for each in report["findings"]] == [(None, True)]
    run = preflux("fix", repo, "--unsafe", *flags)
    assert (run.returncode, run.stdout.startswith("ignored by Git: "), git(repo, "diff")) == (1, True, "")


def test_in_a_scanned_directory_only_manifests_count_and_other_faults_keep_their_fix(tmp_path):
    unplaced = {"apps/job.yaml": manifest("ConfigMap", "job", None), "apps/web.yaml": deployment()}
    commit(tmp_path, cluster() | unplaced | {".gitignore": "*.local.yaml\n"})
    write(tmp_path, {"apps/a.yaml": NEW, "apps/b.local.yaml": manifest("Secret", "b"), "apps/c.local.yaml": "a: b\n"})
    report = json.loads(preflux("check", tmp_path, "--tracked", "--format=json").stdout)
    assert [tuple(each.values()) for each in report["not_in_git"]] == [
        ("apps/a.yaml", False),
        ("apps/b.local.yaml", True),
    ]
    assert [each["fix"]["title"] for each in report["findings"]] == ["add the namespace"]


def test_from_another_checkout_the_commands_that_it_proposes_work(tmp_path):
    added, forgotten = FORGOTTEN["resource"]
    repo = forget(tmp_path / "my fleet", added | {"apps/old.yaml": manifest("ConfigMap", "old", None)}, forgotten)
    commit(here := write(tmp_path / "tool", {"README": ""}))
    add, fix = re.findall("`((?:git|preflux) .*?)`", preflux("check", "../my fleet", "--offline", cwd=here).stdout)
    subprocess.run(add, shell=True, cwd=here, check=True)
    assert (git(repo, "ls-files", "--others"), fix) == ("", "preflux fix '../my fleet' --offline --unsafe")
    assert preflux(*shlex.split(fix)[1:], cwd=here).returncode == 0


def test_below_the_top_of_a_checkout(tmp_path):
    added, forgotten = FORGOTTEN["resource"]
    commit(write(tmp_path / "deploy", BASE | added).parent)
    write(tmp_path / "deploy", forgotten)
    assert "run `git add deploy/apps/new.yaml`" in preflux("check", "deploy", cwd=tmp_path).stdout


@pytest.mark.parametrize("kind", ["resource", "directory", "generator", "patch", "spec.path"])
def test_with_commits_alone_a_new_entry_means_a_file_that_was_not_committed(kind):
    (error,) = check(BASE | FORGOTTEN[kind][0], BASE).errors
    assert (error.fix, "probably not committed" in str(error.help)) == (None, True)


@pytest.mark.parametrize("flags", [[], ["--head=HEAD"]])
@pytest.mark.parametrize("kind", ["resource", "spec.path"])
def test_with_no_base_a_path_that_no_commit_has_was_not_committed(tmp_path, kind, flags):
    commit(tmp_path, BASE | FORGOTTEN[kind][0])
    (error,) = json.loads(preflux("check", tmp_path, "--format=json", *flags).stdout)["findings"]
    assert (error["fix"], "probably not committed" in error["help"]) == (None, True)


def test_the_history_is_that_of_the_commit_that_is_checked(tmp_path):
    commit(tmp_path, BASE)
    (tmp_path / "apps/old.yaml").unlink()
    broken = commit(tmp_path)
    git(tmp_path, "checkout", "--orphan", "other")
    (error,) = json.loads(preflux("check", tmp_path, "--format=json", "--head", broken).stdout)["findings"]
    assert (error["fix"], "`apps/old.yaml` was deleted" in " ".join(error["notes"])) == (None, True)


def test_an_old_file_is_no_good_guess_for_a_new_entry():
    base = BASE | {"elsewhere/config.yaml": NEW, "apps/new.yaml": NEW}

    def title(entry):
        (error,) = check(base | {LIST: f"resources: [old.yaml, {entry}]\n"}, base).errors
        return error.fix and str(error.fix.title)

    assert title("shop/config.yaml") is None
    assert title("elsewhere/config.yaml").startswith("write `../elsewhere/config.yaml`, unless")
    assert title("neww.yaml") == "write `new.yaml`, unless `neww.yaml` is new and was not committed"


def test_an_entry_that_is_misspelt_or_left_over_is_still_fixed():
    (error,) = check(BASE | {LIST: "resources: [old.yaml, New.yaml]\n", "apps/new.yaml": NEW}, BASE).errors
    assert str(error.fix.title) == "write `new.yaml`"
    assert fixed(BASE | FORGOTTEN["resource"][0]) == {LIST: OLD}
