import re
import subprocess
import sys
from pathlib import Path

import pytest

from standin.git import Git
from tests.app.fleet import FAULT, MAIN, SYNC, config_map, flux_kustomization


def demo(*arguments):
    command = [sys.executable, "-m", "demo", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def conclusions(run):
    return re.findall(r"^Check preflux: (\w+)", run.stdout, re.MULTILINE)


def snapshot(directory):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in directory.rglob("*")}


@pytest.fixture
def checkout(tmp_path):
    """Shallow, on a detached HEAD, with a space in its path and a file that is not committed."""
    origin, checkout = Git(tmp_path / "origin.git"), tmp_path / "my fleet"
    for files in ({"README.md": "Fleet\n"}, MAIN, FAULT):
        origin.commit("main", files, origin.resolve("main"))
    subprocess.run(["git", "clone", "--quiet", "--depth=2", origin.path.as_uri(), checkout], check=True)
    subprocess.run(["git", "-C", checkout, "checkout", "--quiet", "--detach"], check=True)
    (checkout / "workloads/draft.yaml").write_text(config_map("draft"))
    return checkout


def test_the_sample_goes_from_red_to_green():
    run = demo()
    assert (run.returncode, run.stderr, conclusions(run)) == (0, "", ["failure", "success"])
    assert run.stdout.count("```suggestion") == 2
    assert "  namespace: billing" in run.stdout
    assert "No inline comments." in run.stdout.splitlines()


def test_a_real_checkout_is_reviewed_and_left_as_it_was(checkout):
    before = snapshot(checkout)
    run = demo(checkout, "HEAD~1")
    assert (run.returncode, conclusions(run)) == (0, ["failure", "success"])
    assert ("Uncommitted changes are left out" in run.stdout, "draft" in run.stdout) == (True, False)
    assert snapshot(checkout) == before


def test_a_source_at_the_checkouts_remote_is_this_repository(tmp_path):
    source = SYNC.replace("name: flux-system,", "name: team,").replace("/fleet", "/team")
    files = {
        "clusters/edge/source.yaml": source,
        "clusters/edge/workloads.yaml": flux_kustomization("team", "./workloads").replace("flux-system}}", "team}}"),
    }
    git = Git(tmp_path / "team.git")
    git.commit("main", FAULT, git.commit("main", MAIN | files, None))
    git.run("remote", "add", "origin", "git@git.example.com:team.git")
    assert conclusions(demo(git.path, "main~1")) == ["failure", "success"]


@pytest.mark.parametrize(
    ("path", "base", "complaint"),
    [("absent", "main", "is not a directory"), (".", "nowhere", "nowhere is not a commit"), (".", "", "give both")],
)
def test_a_bad_path_or_ref_gets_one_sentence(checkout, path, base, complaint):
    run = demo(checkout / path, base)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert complaint in run.stderr
