"""What people expect of any command."""

import fcntl
import json
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
import yaml

from tests.cli.running import ACCOUNT, COMMAND, commit, git, preflux, write
from tests.repos import manifest

NAMES = ["build", "check", "diff", "doctor", "explain", "fix", "replay", "serve", "worker"]
SOUND = {"apps/job.yaml": ACCOUNT + "  namespace: default\n"}


def patched(patch, *arguments):
    return [sys.executable, "-c", f"{patch}\nfrom bot.__main__ import main\nmain()", *map(str, arguments)]


def in_place_of_the_analysis(statement):
    return f"import bot.core.analysis.analyse as it\ndef analyse(*_, **__): {statement}\nit.analyse = analyse"


def on_a_terminal(command, stream, **environment):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: terminal}
    subprocess.run(command, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment, check=False, **streams)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    return shown.decode().removesuffix("$")


def imports(*arguments):
    report = "import atexit, sys\natexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    return subprocess.run(patched(report, *arguments), capture_output=True, text=True, check=False).stderr.split()


def test_help_lists_the_commands_and_there_is_a_version():
    assert re.findall(r"^  (\w+)  +[A-Z]", preflux("--help").stdout, re.MULTILINE) == NAMES
    assert re.fullmatch(r"preflux, version \d+\.\d+\.\d+ \(build \w{8}\)\n", preflux("--version").stdout)


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_examples_that_work(repo, name):
    examples = re.findall(r"^ +preflux (.*?)(?: > .*)?$", preflux(name, "--help").stdout, re.MULTILINE)
    assert {each.split()[0] for each in examples} == {name}
    git(repo, "update-ref", "refs/remotes/origin/main", commit(repo, SOUND))
    for example in examples if name not in ("serve", "worker") else ():
        assert preflux(*shlex.split(example), cwd=repo).returncode == 0, example


def test_only_what_is_needed_is_imported(repo):
    for arguments in (["--help"], ["--version"], ["check", "--help"]):
        assert [name for name in imports(*arguments) if name.startswith("bot.core.")] == ["bot.core.errors"]
    loaded = imports("check", repo)
    assert "bot.report.text" in loaded
    unwanted = "replay|doctor|bot.server|bot.github|sarif|markdown|workflow|json_format|tqdm|flask"
    assert [name for name in loaded if re.search(rf"(^|\.)({unwanted})\b", name) and "rules" not in name] == []


def test_colour_is_for_a_terminal_that_wants_it(repo):
    command = [*COMMAND, "check", repo]
    assert "\x1b[31m" in on_a_terminal(command, "stdout")
    assert on_a_terminal(command, "stdout", NO_COLOR="1").startswith("error[missing-namespace]: ")


@pytest.mark.parametrize(
    ("name", "slow", "words"),
    [("check", "analysis.analyse", "2/2 Kustomizations"), ("replay", "commands.replay.run", "1/1 commits")],
)
def test_progress_shows_in_a_long_run_and_leaves_nothing(repo, tmp_path, name, slow, words):
    commit(repo, SOUND)
    function = "analyse" if name == "check" else name
    lingering = f"""
import time, tqdm, bot.core.{slow} as it
def is_drawn(bar): return hasattr(bar, "start_t") and "{words}" in str(bar)
def linger(*arguments, real=it.{function}, **options):
    result = real(*arguments, **options)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline and not any(map(is_drawn, list(tqdm.tqdm._instances))):
        time.sleep(0.1)
    return result
it.{function} = linger"""
    shown = on_a_terminal(patched(lingering, name, repo), "stderr", PREFLUX_CACHE_DIR=str(tmp_path / "empty"))
    assert words in shown
    assert "\n" not in shown
    assert re.search(r"\r +\r$", shown)


def test_a_quick_run_shows_no_progress(repo):
    command = patched("import bot.cli.terminal as it\nit.QUIET_SECONDS = 600", "check", repo)
    assert on_a_terminal(command, "stderr") == ""


@pytest.mark.parametrize("name", ["check", "build"])
def test_a_closed_pipe_ends_it_quietly_and_is_no_verdict(repo, name):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*COMMAND, name, repo], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (run.returncode, run.stderr) == (-signal.SIGPIPE, b"")


def test_ctrl_c_ends_it_by_the_signal(repo):
    prelude = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
    command = patched(prelude + in_place_of_the_analysis("signal.raise_signal(signal.SIGINT)"), "check", repo)
    run = subprocess.run(command, capture_output=True, check=False)
    assert (run.returncode, run.stdout, run.stderr.strip()) == (-signal.SIGINT, b"", b"")


def test_a_crash_shows_where_but_not_its_message(repo):
    command = patched(in_place_of_the_analysis("int('hunter' + str(2))"), "check", repo)
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (2, "")
    assert "crashed with ValueError" in run.stderr
    assert "main.py" in run.stderr
    assert "hunter2" not in run.stderr


def test_from_a_subdirectory_the_root_is_found_and_paths_can_be_opened(repo):
    commit(repo)
    below = repo / "clusters/prod"
    assert " --> ../../apps/job.yaml:4:9\n" in preflux("check", "--entry", ".", cwd=below).stdout
    (finding,) = json.loads(preflux("check", "--entry", ".", "--format", "json", cwd=below).stdout)["findings"]
    assert (finding["path"], finding["clusters"]) == ("apps/job.yaml", ["clusters/prod"])
    assert "Nothing was checked" in preflux("check", ".", cwd=repo / "apps").stdout
    assert preflux("fix", "--unsafe", cwd=below).stdout.startswith("fixed ../../apps/job.yaml:4")
    assert (repo / "apps/job.yaml").read_text() == SOUND["apps/job.yaml"]


@pytest.mark.parametrize("files", [{"my fleet/.preflux.yaml": ""}, {".gitignore": "*fleet/\n"}])
def test_a_directory_with_settings_or_that_git_ignores_is_its_own_root(repo, files):
    commit(repo.parent, files)
    assert " --> apps/job.yaml:4:9\n" in preflux("check", cwd=repo).stdout


def test_the_hook_judges_the_commit_being_made(repo, tmp_path):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    commit(repo, SOUND)
    git(repo, "worktree", "add", tmp_path / "linked")  # where Git sets GIT_DIR too
    script = repo / ".git/hooks/pre-commit"
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"#!/bin/sh\nexec {hook['entry'].replace('preflux', shlex.join(COMMAND), 1)}\n")
    script.chmod(0o755)
    listing = {"apps/kustomization.yaml": "resources: [web.yaml, job.yaml, né.yaml]\n"}
    linked = write(tmp_path / "linked", listing | {"apps/né.yaml": manifest("ConfigMap", "new")})
    git(linked, "add", "apps/kustomization.yaml")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        git(linked, "commit", "--all", "-m", "forgets a file")
    assert refusal.value.stderr.decode().startswith(
        "not added to Git: 1 file that Flux or preflux would read\n  - apps/né.yaml"
    )
    git(linked, "add", "apps/né.yaml")
    git(linked, "commit", "-m", "whole")


def test_tracked_leaves_out_a_file_whose_name_git_would_quote(repo):
    commit(repo, SOUND | {"apps/kustomization.yaml": "resources: ['a\"b.yaml']\n"})
    write(repo, {'apps/a"b.yaml': manifest("ConfigMap", "new")})
    assert [preflux("check", repo, *flags).returncode for flags in ([], ["--tracked"])] == [0, 1]


def test_a_hooks_git_dir_does_not_override_the_path(repo, tmp_path):
    commit(repo)
    commit(tmp_path / "other", {"README.md": ""})
    assert preflux("check", repo, "--base", "HEAD", GIT_DIR=str(tmp_path / "other/.git")).returncode == 0
