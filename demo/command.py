"""A `preflux` command that runs in the background until it is killed."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self


class Command:
    """Its data, its cache and its log are in `directory`."""

    def __init__(self, name: str, directory: Path, environment: Mapping[str, str]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.arguments = [str(Path(sys.executable).with_name("preflux")), name]
        self.data_dir, self._log = directory / "data", directory / f"{name}.log"
        own = {"PREFLUX_DATA_DIR": str(self.data_dir), "PREFLUX_CACHE_DIR": str(directory / "cache")}
        self.environment = {**environment, **own}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self._log.read_text()

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self.arguments, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )

    def kill(self) -> None:
        """With no warning, and with every process that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
