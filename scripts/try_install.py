"""Installs preflux as a user would, in a new environment outside the checkout, and runs `check` and `serve` there.

With no argument it tries a wheel built from the checkout; else what pip is given, such as `git+file:///PATH`.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from demo.command import free_port
from standin.github import loopback_session

_CHECKOUT = Path(__file__).parents[1]
_PATIENCE_SECONDS = 120


def try_install(requirement: str | None, scratch: Path) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if not requirement:
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", str(scratch), str(_CHECKOUT)], check=True)
        requirement = str(next(scratch.glob("*.whl")))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch / "venv"], check=True)
    # Only what pyproject.toml declares is installed, in the versions of the lock.
    install = ["install", "--no-compile", "--constraint", str(_CHECKOUT / "requirements.txt"), requirement]
    subprocess.run([*pip, "--python", str(scratch / "venv/bin/python"), *install], check=True)
    theirs = ("GITHUB_", "REDIS_", "PYTHON")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)} | {
        "PREFLUX_OFFLINE": "1",
        "PREFLUX_DATA_DIR": str(scratch / "data"),
        "PREFLUX_CACHE_DIR": str(scratch / "cache"),
    }
    _try_check(scratch / "venv/bin/preflux", scratch, environment)
    _try_serve(scratch / "venv/bin/preflux", scratch, environment)


def _try_check(preflux: Path, scratch: Path, environment: dict[str, str]) -> None:
    """The App's own manifests pass, and fail once a field has the wrong type, which takes the shipped schemas."""
    fleet = shutil.copytree(_CHECKOUT / "deploy", scratch / "fleet")

    def check() -> str:
        run = subprocess.run([preflux, "check"], cwd=fleet, env=environment, stdout=subprocess.PIPE, text=True)
        return f"{run.stdout}exit status {run.returncode}"

    _expect(r"No errors\. 1 directory checked.*\nexit status 0", check())
    volume = fleet / "preflux/volume.yaml"
    volume.write_text(volume.read_text().replace("[ReadWriteOnce]", "ReadWriteOnce"))
    _expect(r"(?s)error\[invalid-field\].*exit status 1", check())


def _try_serve(preflux: Path, scratch: Path, environment: dict[str, str]) -> None:
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", scratch / "log"
    environment = environment | {"HOST": "127.0.0.1", "PORT": str(port)}
    with (
        log.open("w") as output,
        subprocess.Popen([preflux, "serve"], cwd=scratch, env=environment, stderr=output) as server,
        loopback_session() as session,
    ):
        try:
            deadline, health = time.monotonic() + _PATIENCE_SECONDS, ""
            while health != "OK.\n" and server.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
                with suppress(OSError):
                    health = session.get(f"{url}/healthz", timeout=10).text
            _expect(r"\AOK\.", health + log.read_text())
            link = _expect(r"http://\S+/setup\?token=[\w-]+", log.read_text())
            _expect("<form", session.get(link, timeout=30).text)
            _expect("pull_requests", session.post(link, {"public_url": ""}, timeout=30).text)  # from app.yml
        finally:
            server.terminate()


def _expect(pattern: str, text: str) -> str:
    if not (found := re.search(pattern, text)):
        sys.exit(f"expected {pattern} in:\n{text}")
    return found[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="preflux-install-") as directory:
        try_install(sys.argv[1] if sys.argv[1:] else None, Path(directory))
    print("The installed preflux checks a repository, and serves its set-up page.")
