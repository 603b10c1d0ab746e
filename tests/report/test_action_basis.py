"""The Action's summary says what it was based on, as the App's check does."""

import re
import shlex
import subprocess

from tests.cli.conftest import repo  # noqa: F401
from tests.cli.running import COMMAND, git
from tests.cli.test_action import pull, runner  # noqa: F401


def test_its_command_gives_the_same_title_in_a_clone(repo, runner, pull, tmp_path):  # noqa: F811
    pull.event["pull_request"]["base"]["ref"] = "main"
    summary = runner.check_out(pull.merge).run("pull_request", pull.event, INPUT_STRICT="true").summary
    [script] = re.findall(r"```sh\n(.*?)\n```", summary, re.DOTALL)
    git(tmp_path, "clone", "--no-checkout", repo.as_uri(), "clone")

    script = f'preflux() {{ {shlex.join(COMMAND)} "$@" --format markdown; }}\n{script}'
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path / "clone", capture_output=True, text=True)

    assert f"as merged into `main` at {git(repo, 'rev-parse', 'main')}." in summary
    assert "--strict" in script
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, summary.splitlines()[0])
