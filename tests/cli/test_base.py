"""What `--base` and `--head` show, and what they say of bad input."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from bot.report.text.summary import as_text
from tests.cli.running import ACCOUNT, COMMAND, commit, git, preflux, write
from tests.repos import check, cluster, manifest

CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n"


def thing(name, size=1):
    return {f"apps/{name}.yaml": manifest("Thing", name, body=f"spec: {{size: {size}}}\n", api_version="a.example/v1")}


def test_what_the_base_has_too_takes_one_line(repo):
    base = commit(repo, thing("a"))
    write(repo, {"apps/web.yaml": (repo / "apps/web.yaml").read_text() + "---\n" + manifest("ConfigMap", "new")})
    old, basis, verdict = preflux("check", repo, "--base=main").stdout.splitlines()
    assert old == "Already in the base: 1 error, 1 part not checked (`--show-existing` lists them)."
    assert basis == f"Based on the work tree against `main` at {base[:8]}, with the default settings."
    assert verdict.startswith("No new errors.")
    everything = preflux("check", repo, "--base=main", "--show-existing").stdout
    assert ("apps/job.yaml:4" in everything, "no schema for `Thing`" in everything) == (True, True)
    report = json.loads(preflux("check", repo, "--base=main", "--format=json").stdout)
    assert (len(report["existing"]), len(report["unchecked"])) == (1, 1)


def test_a_missing_schema_is_listed_once():
    base = cluster() | {"apps/web.yaml": manifest("ConfigMap", "web")}
    (gap,) = check(base | thing("a"), base).unchecked
    assert str(gap.reason) == "this change touches Thing `a`, but there is no schema for it in `a.example/v1`"
    beside_another = check(base | thing("a") | thing("b"), base | thing("b")).unchecked
    assert [each.is_preexisting for each in beside_another] == [False, True]


def test_what_the_change_leaves_unchecked_is_listed_although_the_base_has_its_like():
    base, head = ({path: text for at in range(12) for path, text in thing(f"t{at}", size).items()} for size in (1, 2))
    one = as_text(check(cluster() | base | thing("t3", 2), cluster() | base))
    assert (one.count("  - "), "apps/t3.yaml: this change touches Thing `t3`" in one) == (1, True)
    every = as_text(check(cluster() | head, cluster() | base))
    assert [path for path in head if path not in every] == []


def release(name):
    spec = "spec:\n  interval: 1h\n  chartRef: {kind: OCIRepository, name: chart}\n"
    return {f"apps/{name}.yaml": manifest("HelmRelease", name, body=spec, api_version="helm.toolkit.fluxcd.io/v2")}


@pytest.mark.parametrize("unseen", [thing, release])
def test_one_more_or_less_of_what_is_unseen_does_not_make_the_others_new(unseen):
    few = cluster() | unseen("a") | unseen("b")

    def new(head, base):
        return [each.path for each in check(head, base).unchecked if not each.is_preexisting]

    assert (new(few | unseen("c"), few), new(few, few | unseen("c"))) == (["apps/c.yaml"], [])


@pytest.mark.parametrize("rule", ["missing-namespace", "deleted-data"])
def test_the_comment_that_it_proposes_gets_past_an_error(tmp_path, rule):
    claim = manifest("PersistentVolumeClaim", "data", body=CLAIM)
    settings = {".preflux.yaml": "rules: {deleted-data: error}\n"}
    commit(tmp_path, cluster() | settings | thing("a") | {"apps/claim.yaml": claim})
    if rule == "deleted-data":
        (tmp_path / "apps/claim.yaml").unlink()
    else:
        write(tmp_path, {"apps/job.yaml": ACCOUNT})
    shown = preflux("check", tmp_path, "--base=main").stdout
    (comment,), (path, line) = re.findall("`(# preflux: .*)`", shown), re.findall(r"(\S+yaml):(\d+)", shown)[-1]
    lines = (tmp_path / path).read_text().splitlines(keepends=True)
    lines.insert(int(line) - 1, comment.replace("YOUR REASON", "it is meant") + "\n")
    assert (rule in comment, preflux("check", write(tmp_path, {path: "".join(lines)}), "--base=main").returncode) == (
        True,
        0,
    )


def test_head_reads_a_commit_and_no_merge_takes_the_base_as_it_is(repo):
    broken = commit(repo)
    commit(repo, {"apps/job.yaml": ACCOUNT + "  namespace: default\n"})
    write(repo, {"apps/web.yaml": "a: [\n"})
    whole = preflux("check", repo, "--head=HEAD")
    assert (whole.returncode, f"Based on commit {git(repo, 'rev-parse', 'HEAD')[:8]}," in whole.stdout) == (0, True)
    statuses = [preflux("check", repo, "--base=main", "--head", broken, *it).returncode for it in ([], ["--no-merge"])]
    assert statuses == [0, 1]
    assert "added ServiceAccount `default/job`" in preflux("diff", repo, "--base", broken, "--head=main").stdout


@pytest.mark.parametrize(
    ("base", "words"),
    [("master", "did you mean `main`?"), ("mian", "did you mean `main`?"), ("x", "`git fetch` may bring it")],
)
def test_a_base_that_does_not_exist(repo, base, words):
    commit(repo)
    run = preflux("check", repo, "--base", base)
    assert (run.returncode, run.stderr.count("\n"), words in run.stderr) == (2, 1, True)


def test_the_advice_for_a_shallow_clone_works(repo, tmp_path):
    commit(repo)
    git(repo, "checkout", "-b", "change")
    commit(repo)
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "clone")
    run = preflux("check", "--base=origin/main", cwd=tmp_path / "clone")
    assert run.returncode == 2
    subprocess.run(run.stderr.split("`")[-2], shell=True, cwd=tmp_path / "clone", check=True, capture_output=True)
    assert preflux("check", "--base=origin/main", cwd=tmp_path / "clone").returncode == 0


def test_a_full_disk_is_not_called_a_bug(repo):
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*COMMAND, "check", repo], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (run.returncode, run.stderr.startswith("preflux: No space left on device")) == (2, True)
