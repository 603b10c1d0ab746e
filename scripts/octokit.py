"""Fetches GitHub's OpenAPI descriptions and example payloads, which Octokit publishes on npm, for the tests."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

import platformdirs

from scripts.schemas.packages import npm_files

REST = "@octokit/openapi@24.0.0"
WEBHOOKS = "@octokit/openapi-webhooks@12.1.0"
EXAMPLES = "@octokit/webhooks-examples@7.6.1"

_HOME = platformdirs.user_data_path("preflux-programs")
_WANTED = {
    REST: ("/api.github.com.json", "/ghes-3.17.json"),  # github.com, and the oldest Enterprise Server
    WEBHOOKS: ("/api.github.com.json",),
    EXAMPLES: ("/index.json",),
}


def files_of(package: str) -> list[Path]:
    """Empty until the package has been fetched."""
    return sorted((_HOME / package).glob("*.json"))


def _fetch(package: str) -> None:
    """The directory appears whole or not at all."""
    (_HOME / package).parent.mkdir(parents=True, exist_ok=True)
    files = npm_files(package, _WANTED[package])
    scratch = Path(tempfile.mkdtemp(dir=_HOME))
    for path, content in files.items():
        (scratch / path.removeprefix("package/").replace("/", "-")).write_bytes(content)
    scratch.replace(_HOME / package)


if __name__ == "__main__":
    for each in _WANTED:
        if not files_of(each) and shutil.which("npm"):
            _fetch(each)
        print(_HOME / each if files_of(each) else f"no npm here, so the tests that read {each} are skipped")
