"""The real command, and the repositories to run it on."""

import os
import re
import subprocess
import sys
from urllib.parse import unquote

from tests.repos import manifest

ACCOUNT = manifest("ServiceAccount", "job", None)
COMMAND = [sys.executable, "-m", "bot"]


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
    return root


def preflux(*arguments, cwd=None, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, env=os.environ | environment, check=False)


def git(repo, *arguments, **options):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run = subprocess.run(["git", "-C", repo, *who, *arguments], check=True, capture_output=True, **options)
    return run.stdout.decode().strip()


def commit(repo, files=None):
    if not (write(repo, files or {}) / ".git").exists():
        git(repo, "init", "-b", "main")
    git(repo, "add", "--all")
    git(repo, "commit", "--allow-empty", "-m", "change")
    return git(repo, "rev-parse", "HEAD")


def commands_in(log):
    """What GitHub's runner would obey, as (name, properties, message)."""
    found = []
    for line in re.split("[\r\n]", log):
        if match := re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (match[2] or "").split(",") if pair)
            found.append((match[1], {name: unquote(value) for name, value in pairs}, unquote(match[3])))
        elif "##[" in line:
            found.append(("##[", {}, line))
    return found
