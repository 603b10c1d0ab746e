"""The real command, in a process of its own."""

import json
import sys

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.errors import PrefluxError
from bot.core.source.directory import read_directory
from bot.core.source.edits import Edit
from bot.core.source.writing import write_changes
from bot.core.tools import confinement
from tests.cli.running import ACCOUNT, git, preflux
from tests.repos import manifest


def test_check_as_text(repo):
    run = preflux("check", cwd=repo)
    assert run.returncode == 1
    assert run.stdout == (
        """\
error[missing-namespace]: ServiceAccount `job` has no namespace
 --> apps/job.yaml:4:9
  |
3 | metadata:
4 |   name: job
  |         ^^^ no `namespace` here, and no overlay or `targetNamespace` adds one
  |
note: Flux will fail to apply Kustomization `flux-system/apps` on `clusters/prod`
      ServiceAccount/job namespace not specified: the server could not find the requested resource
note: Deployment `web` expects it in `default`
help: add the namespace
4 |   name: job
5 +   namespace: default

If preflux is wrong, write a comment above the line: `# preflux: ignore[missing-namespace] YOUR REASON`.
Based on the work tree, with the default settings.
1 error, 1 fix available (`preflux fix --unsafe`). 1 cluster checked (2 Kustomizations, 5 objects).
"""
    )


def test_check_as_json(repo):
    report = json.loads(preflux("check", repo, "--format", "json", "--offline").stdout)
    (finding,) = report["findings"]
    assert report["stats"] == {"clusters": 1, "kustomizations": 2, "objects": 5, "directories": 0}
    assert [finding[key] for key in ("rule", "severity", "path", "line", "end_line", "clusters")] == [
        *("missing-namespace", "error", "apps/job.yaml", 4, 4, ["clusters/prod"])
    ]
    assert finding["fix"]["patch"].endswith("   name: job\n+  namespace: default\n")


def test_an_authors_text_cannot_drive_the_terminal(repo):
    (repo / "apps/\x1b[2J\n::error::x.yaml").write_text(manifest("ConfigMap", '"a\\e[31m##[group]"'))
    output = preflux("check", repo).stdout
    assert "\\x1b[2J\\n::error::x.yaml" in output
    assert not [part for part in ("\x1b", "\n::", "##[") if part in output]


def test_fix_writes_only_what_it_may_and_keeps_the_mode(repo):
    job = repo / "apps/job.yaml"
    job.chmod(0o640)
    assert (preflux("fix", repo).returncode, job.read_text()) == (1, ACCOUNT)
    assert (preflux("fix", repo, "--unsafe").returncode, job.read_text()) == (0, ACCOUNT + "  namespace: default\n")
    assert job.stat().st_mode & 0o777 == 0o640
    assert sorted(each.name for each in job.parent.iterdir()) == ["job.yaml", "web.yaml"]
    assert preflux("check", repo).returncode == 0


def test_fix_as_a_patch_that_git_applies(repo):
    job = repo / "apps/job.yaml"
    job.write_text(ACCOUNT.rstrip())
    patch = preflux("fix", repo, "--unsafe", "--diff").stdout
    assert job.read_text() == ACCOUNT.rstrip()
    git(repo, "apply", input=patch.encode())
    assert job.read_text() == ACCOUNT + "  namespace: default"


def test_nothing_is_written_if_one_file_changed_meanwhile(repo):
    before = read_directory(repo)
    after = before.with_edits([Edit(f"apps/{name}.yaml", 0, 0, "# fixed\n") for name in ("job", "web")])
    (repo / "apps/web.yaml").write_text("# mine\n")
    with pytest.raises(PrefluxError, match="changed while preflux was working"):
        write_changes(repo, before, after)
    assert {each.name: each.read_text() for each in (repo / "apps").iterdir()} == {
        "job.yaml": ACCOUNT,
        "web.yaml": "# mine\n",
    }


def test_build_prints_one_stream_and_says_what_did_not_build(repo):
    run = preflux("build", repo)
    assert (run.returncode, run.stdout.count("---\n# clusters/prod: flux-system/")) == (0, 5)
    assert "config.kubernetes.io/origin" not in run.stdout
    (repo / "apps/job.yaml").write_text("a: [")
    run = preflux("build", repo)
    assert (run.returncode, run.stdout.count("---\n")) == (1, 4)
    assert "error[yaml-syntax]" in run.stderr


def test_base_judges_the_merge_and_ignored_files_do_not_count(repo):
    (repo / ".gitignore").write_text("*.local.yaml\n")
    for arguments in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "first"), ("branch", "change")):
        git(repo, *arguments)
    git(repo, "rm", "apps/job.yaml")
    git(repo, "commit", "-m", "repair")
    git(repo, "checkout", "change")
    (repo / "apps/values.local.yaml").write_text("not: a manifest")
    assert preflux("check", repo, "--base", "main").returncode == 0
    (repo / "apps/new.yaml").write_text(ACCOUNT.replace("job", "new"))
    report = json.loads(preflux("check", repo, "--base", "main", "--format", "json").stdout)
    assert [[each["path"] for each in report[key]] for key in ("findings", "existing")] == [
        ["apps/new.yaml"],
        [],
    ]


def test_explain():
    assert "delete it, start the controller again" in " ".join(preflux("explain", "unreadable-name").stdout.split())
    assert "\nmissing-namespace " in preflux("explain").stdout


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["check", "{}/absent"], {}, "does not exist"),
        (["fix", "{}/apps/job.yaml"], {}, "is not a directory"),
        (["build", "{}", "--entry", "../elsewhere"], {}, "the entry point ../elsewhere"),
        (["check", "{}", "--base", "main"], {}, "--base needs a Git checkout"),
        (["check", "{}"], {"PREFLUX_KUSTOMIZE": sys.executable}, "must name kustomize 5.8"),
        (["explain", "namespace"], {}, "see `missing-namespace` and `undefined-namespace`"),
        (["check", "{}", "--no-merge"], {}, "needs --base"),
        (["explain", "missing-namespaces"], {}, "did you mean `missing-namespace`?"),
    ],
)
def test_bad_input_gets_one_sentence(repo, arguments, environment, words):
    run = preflux(*(each.format(repo) for each in arguments), **environment)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert words in run.stderr


def test_a_kustomize_that_dies_gives_no_verdict(repo, tmp_path, monkeypatch):
    program = tmp_path / "kustomize"
    program.write_text('#!/bin/sh\n[ "$1" = version ] && echo v5.8.1 || kill -9 $$\n')
    program.chmod(0o755)
    monkeypatch.setenv("PREFLUX_KUSTOMIZE", str(program))
    monkeypatch.setattr(confinement, "lack_of_landlock", lambda: "a script cannot run under it")
    with pytest.raises(PrefluxError, match=r"kustomize was stopped before it finished \(status -9\)"):
        analyse(read_directory(repo))
