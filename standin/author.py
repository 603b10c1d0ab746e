"""What a person does on GitHub's pages, each with the webhook that it sends."""

from __future__ import annotations

import re
import time
from difflib import SequenceMatcher

from standin.git import Files
from standin.github import GitHub
from standin.state import PERSON, Json, Pull, Repository

_SUGGESTION = re.compile(r"^(`{3,})suggestion\n(.*?)^\1$", re.MULTILINE | re.DOTALL)


class CannotApplyError(Exception):
    """GitHub's page would refuse to commit the suggestions."""


class Author:
    def __init__(self, github: GitHub, repository: Repository) -> None:
        self._github, self.repository, self._git = github, repository, repository.git

    def commit_to_main(self, files: Files, tree: str | None = None) -> str:
        return self._git.commit("main", files, self._git.resolve("main"), tree)

    def open_pull(
        self, files: Files, tree: str | None = None, *, from_deleted_fork: bool = False, draft: bool = False
    ) -> Pull:
        number = len(self.repository.pulls) + 1
        head = self._git.commit(f"change-{number}", files, "main", tree)
        first_commit = self._git.run("rev-list", "--max-parents=0", "main").decode().strip()
        pull = Pull(number, f"change-{number}", head, first_commit, from_deleted_fork=from_deleted_fork, draft=draft)
        self.repository.pulls[number] = pull
        self.announce(pull, "opened")
        return pull

    def push(self, pull: Pull, files: Files) -> None:
        head = self._git.commit(pull.branch, files, pull.head)
        for comment in list(pull.comments):
            self._move(comment, pull.head, head)
        pull.head = head
        self.announce(pull, "synchronize")

    def close(self, pull: Pull) -> None:
        pull.state = "closed"
        self.announce(pull, "closed")

    def announce(self, pull: Pull, action: str) -> None:
        pull.updated_at = time.time()
        payload = {"action": action, "number": pull.number, "pull_request": self.repository.pull_as_json(pull)}
        self._github.deliver("pull_request", self.repository, payload)

    def reply(self, pull: Pull, comment: Json, text: str) -> None:
        number = next(self._github.state.ids)
        pull.comments.append(comment | {"id": number, "in_reply_to_id": comment["id"], "user": PERSON, "body": text})

    def rerun(self, run: Json, event: str = "check_run") -> None:
        """`pull_requests` is empty, as it is for a fork."""
        subject = run if event == "check_run" else {"head_sha": run["head_sha"]}
        self._github.deliver(event, self.repository, {"action": "rerequested", event: subject | {"pull_requests": []}})

    def latest_run(self, pull: Pull) -> Json | None:
        return next((run for run in reversed(self.repository.check_runs) if run["head_sha"] == pull.head), None)

    def suggestions(self, pull: Pull) -> list[Json]:
        """The comments whose suggestion can be committed: an outdated one cannot."""
        return [comment for comment in pull.comments if comment["line"] and _SUGGESTION.search(comment["body"])]

    def commit_suggestions(self, pull: Pull) -> dict[str, bytes]:
        """All in one batch. Returns the files as they then are."""
        files: dict[str, bytes] = {}
        lowest_changed: dict[str, int] = {}
        for comment in sorted(self.suggestions(pull), key=lambda comment: -comment["line"]):
            path, first, last = comment["path"], comment["start_line"] or comment["line"], comment["line"]
            if last >= lowest_changed.get(path, last + 1):
                raise CannotApplyError("two suggestions share a line")
            if self._spans_deleted_lines(pull, path, first, last):
                raise CannotApplyError("a suggestion covers deleted lines")
            old = files.get(path) or self._git.read(pull.head, path) or b""
            files[path] = _with_lines(old, first, last, _SUGGESTION.findall(comment["body"])[0][1])
            lowest_changed[path] = first
            if files[path] == old:
                raise CannotApplyError("a suggestion changes nothing")
        if not files or pull.state != "open":
            raise CannotApplyError("there is no suggestion to commit")
        self.push(pull, files)
        return files

    def _spans_deleted_lines(self, pull: Pull, path: str, first: int, last: int) -> bool:
        files = self.repository.changed_files(pull, pull.head) if first < last else []
        patch = next((file.get("patch", "") for file in files if file["filename"] == path), "")
        last_shown = 0
        for row in patch.split("\n"):
            if header := re.match(r"@@ -\S+ \+(\d+)", row):
                last_shown = int(header[1]) - 1
            elif row.startswith("-") and first <= last_shown < last:
                return True
            last_shown += row.startswith((" ", "+"))
        return False

    def _move(self, comment: Json, old_head: str, new_head: str) -> None:
        """A comment follows its lines, and is outdated once they change."""
        if not comment["line"]:
            return
        old, new = (_lines(self._git.read(head, comment["path"]) or b"") for head in (old_head, new_head))
        first, last = comment["start_line"] or comment["line"], comment["line"]
        for old_start, new_start, length in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
            if old_start < first and last <= old_start + length:
                shift = new_start - old_start
                comment.update(
                    commit_id=new_head, line=last + shift, start_line=comment["start_line"] and first + shift
                )
                return
        comment.update(line=None, start_line=None)


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def _with_lines(data: bytes, first: int, last: int, replacement: str) -> bytes:
    """The file keeps its line endings, and its want of a final one."""
    lines = _lines(data)
    new = replacement.encode().replace(b"\n", b"\r\n" if b"\r\n" in data else b"\n")
    lines[first - 1 : last] = [new if lines[last - 1].endswith(b"\n") else new.rstrip(b"\r\n")]
    return b"".join(lines)
