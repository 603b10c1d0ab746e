"""Entries of a kustomization that name something outside the repository, as kustomize reads them."""

from __future__ import annotations

import re
from enum import Enum, auto
from urllib.parse import parse_qs

from msgspec import Struct

_GIT = re.compile(
    r"(?:git::)?(?:(?P<scheme>https?|ssh)://(?P<host>[^/]+)/|(?P<scp>[a-z][a-z0-9-]*@[^/:]+)[:/]|github\.com[:/])",
    re.IGNORECASE,
)
_RETIRED = re.compile(r"[a-z0-9]+::|[a-z][a-z0-9+]*://|gh:|(gitlab\.com|bitbucket\.org)/", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(tar|tar\.(gz|bz2|xz|zst)|tgz|tbz2|txz|zip)(//.*)?$", re.IGNORECASE)


class Form(Enum):
    GIT = auto()
    FILE = auto()
    ARCHIVE = auto()
    """kustomize downloads it, and then fails to read it as YAML."""
    RETIRED = auto()
    """kustomize takes it for a local path."""


class RemoteEntry(Struct, frozen=True):
    form: Form
    url: str
    path: str = ""
    ref: str = ""


def parse_remote(entry: str) -> RemoteEntry | None:
    address, _, query = entry.partition("?")
    start = _GIT.match(address)
    if not start:
        return RemoteEntry(Form.RETIRED, address) if _RETIRED.match(entry) else None
    rest, options = address[start.end() :], parse_qs(query)
    ref = (options.get("ref") or options.get("version") or [""])[0]
    if address.lower().startswith("http"):
        if (_ARCHIVE.search(rest) and not ref) or "archive" in options:
            return RemoteEntry(Form.ARCHIVE, address)
        # Only a download tells a file from a repository, so anything that may be a file counts as one.
        marked = (
            (ref and "/" in rest) or re.search(r"//|\.git(/|$)|_git/", rest) or start["host"].lower() == "github.com"
        )
        if not marked or re.search(r"\.(ya?ml|json)$|/releases/|/raw(/|$)", rest, re.IGNORECASE):
            return RemoteEntry(Form.FILE, entry)
    repository, path = _split(rest)
    if start["scheme"]:
        return RemoteEntry(Form.GIT, f"{start['scheme'].lower()}://{start['host']}/{repository}", path, ref)
    host = f"ssh://{start['scp']}" if start["scp"] else "https://github.com"
    return RemoteEntry(Form.GIT, f"{host}/{repository}", path, ref)


def _split(rest: str) -> tuple[str, str]:
    for pattern in (r"(.*?_git/[^/]*)(.*)", r"(.*?)//(.*)", r"(.*?\.git)(.*)", r"([^/]*/[^/]*)(.*)"):
        if found := re.fullmatch(pattern, rest, re.DOTALL):
            return found[1], found[2].strip("/")
    return rest, ""
