"""The Procfile's own command, on a host whose home cannot be written and whose disk does not last."""

import shlex
import shutil
import sys
from pathlib import Path

from bot.core.tools.programs import HELM, KUSTOMIZE, executable
from bot.server.manifest import manifest
from demo.server import Server
from standin.author import Author
from standin.github import GitHub
from tests.app.fleet import FAULT, MAIN

ROOT = Path(__file__).parents[2]


class Dyno(Server):
    def __init__(self, github, directory):
        super().__init__(github, directory)
        self.disk = directory / "tmp"
        (directory / "file").touch()
        for name in ("PREFLUX_DATA_DIR", "PREFLUX_CACHE_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
            self.environment.pop(name, None)
        self.environment |= {program.setting: str(executable(program)) for program in (KUSTOMIZE, HELM)}
        self.environment |= {"HOME": str(directory / "file/home"), "TMPDIR": str(self.disk)}
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{self.environment['PATH']}"
        command = (ROOT / "Procfile").read_text().removeprefix("web: ").replace("0.0.0.0", "127.0.0.1")
        self.arguments = ["sh", "-c", f"cd {shlex.quote(str(ROOT))} && {command}"]

    def start(self):
        shutil.rmtree(self.disk, ignore_errors=True)
        self.disk.mkdir()
        super().start()


def test_it_warns_and_the_sweep_catches_up_after_a_restart(tmp_path):
    with GitHub(tmp_path / "github") as github:
        github.register(manifest(github.url, github.url))
        author = Author(github, github.create_repository())
        author.commit_to_main(MAIN)
        with Dyno(github, tmp_path) as dyno:
            assert "data will not last" in dyno.log
            dyno.kill()
            github.deliver_to = ""
            pull = author.open_pull(FAULT)
            dyno.start()
            assert dyno.verdict(author, pull)["conclusion"] == "failure"
