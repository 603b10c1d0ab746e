"""What a person does on GitHub's pages, each with the webhook that it sends."""

from __future__ import annotations

import re
import time

from standin import shapes
from standin.git import Files, lines_of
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

    def push_to(self, branch: str, files: Files, parent: str | None = None, message: str = "") -> str:
        """Unlike `commit_to_main`, with its webhook. A `parent` other than the tip makes it a force push."""
        before = self._git.resolve(f"refs/heads/{branch}")
        after = self._git.commit(branch, files, parent or before or self._git.resolve("main"), message=message)
        self.announce_push(f"refs/heads/{branch}", before, after)
        return after

    def announce_push(self, ref: str, before: str | None, after: str | None) -> None:
        self._github.deliver("push", self.repository, shapes.push(ref, before, after))

    def open_pull(
        self,
        files: Files,
        tree: str | None = None,
        *,
        from_fork: bool = False,
        from_deleted_fork: bool = False,
        draft: bool = False,
        base: str = "main",
    ) -> Pull:
        branch = f"change-{len(self.repository.pulls) + 1}"
        head = self._git.commit(branch, files, base, tree)
        pull = self._pull(branch, head, base)
        pull.from_fork, pull.from_deleted_fork, pull.draft = from_fork, from_deleted_fork, draft
        return self._open(pull)

    def propose(self, branch: str, base: str) -> Pull:
        """Open a pull request for a branch that exists."""
        return self._open(self._pull(branch, str(self._git.resolve(branch)), base))

    def _pull(self, branch: str, head: str, base: str) -> Pull:
        first_commit = self._git.run("rev-list", "--max-parents=0", base).decode().strip()
        return Pull(len(self.repository.pulls) + 1, branch, head, first_commit, base)

    def _open(self, pull: Pull) -> Pull:
        self._hide_fork(pull)
        self.repository.pulls[pull.number] = pull
        self.announce(pull, "opened")
        return pull

    def _hide_fork(self, pull: Pull) -> None:
        """The base repository serves a fork's commits, but has no branch for them."""
        if pull.from_fork or pull.from_deleted_fork:
            self._git.run("update-ref", f"refs/pull/{pull.number}/head", pull.head)
            self._git.run("update-ref", "-d", f"refs/heads/{pull.branch}")

    def push(self, pull: Pull, files: Files) -> None:
        self.repository.move_head(pull, self._git.commit(pull.branch, files, pull.head))
        self._hide_fork(pull)
        self.announce(pull, "synchronize")

    def force_push(self, pull: Pull, head: str) -> None:
        self._git.run("update-ref", f"refs/heads/{pull.branch}", head)
        self.repository.move_head(pull, head)
        self._hide_fork(pull)
        self._record(pull, "head_ref_force_pushed", PERSON)
        self.announce(pull, "synchronize")

    def change_base(self, pull: Pull, branch: str) -> None:
        changes = {"base": {"ref": {"from": pull.base_branch}, "sha": {"from": pull.base_snapshot}}}
        pull.base_branch = branch
        self.announce(pull, "edited", changes=changes)

    def set_label(self, pull: Pull, name: str, *, on: bool = True, by: str = PERSON["login"]) -> None:
        pull.labels = [label for label in pull.labels if label != name] + [name] * on
        action, sender = "labeled" if on else "unlabeled", PERSON | {"login": by}
        self._record(pull, action, sender, label={"name": name})
        self.announce(pull, action, label=shapes.label(name), sender=sender)

    def _record(self, pull: Pull, event: str, actor: Json, **details: Json) -> None:
        state = self._github.state
        pull.events.append(
            {"id": next(state.ids), "event": event, "actor": actor, "created_at": state.now(), **details}
        )

    def close(self, pull: Pull) -> None:
        pull.state = "closed"
        self.announce(pull, "closed")

    def announce(self, pull: Pull, action: str, **details: Json) -> None:
        pull.updated_at = time.time()
        self._github.deliver("pull_request", self.repository, self.repository.pull_event(pull, action) | details)

    def enqueue(self, pull: Pull, behind: Json | None = None) -> Json:
        """Put it into the merge queue, first or `behind` another merge group, and return its own."""
        base = behind["head_sha"] if behind else str(self._git.resolve(pull.base_branch))
        tree = self._git.run("merge-tree", "--write-tree", base, pull.head).decode().strip()
        head = self._git.make_commit(tree, [base, pull.head], f"Merge pull request #{pull.number}")
        ref = f"refs/heads/gh-readonly-queue/{pull.base_branch}/pr-{pull.number}-{base}"
        self._git.run("update-ref", ref, head)
        self.announce_push(ref, None, head)
        group: Json = {
            "head_sha": head,
            "head_ref": ref,
            "base_sha": base,
            "base_ref": f"refs/heads/{pull.base_branch}",
        }
        group |= {"head_commit": shapes.event_commit(self._git.describe(head))}
        self._github.deliver("merge_group", self.repository, {"action": "checks_requested", "merge_group": group})
        return group

    def dequeue(self, group: Json) -> None:
        self._git.run("update-ref", "-d", group["head_ref"])
        self._github.deliver("merge_group", self.repository, {"action": "destroyed", "merge_group": group})

    def reply(self, pull: Pull, comment: Json, text: str) -> None:
        number = next(self._github.state.ids)
        pull.comments.append(comment | {"id": number, "in_reply_to_id": comment["id"], "user": PERSON, "body": text})

    def rerun(self, run: Json, event: str = "check_run") -> None:
        is_run = event == "check_run"
        subject = shapes.check_run(run) if is_run else shapes.check_suite(run, self._git.describe(run["head_sha"]))
        self._github.deliver(event, self.repository, {"action": "rerequested", event: subject})

    def press(self, run: Json, label: str, by: str = PERSON["login"]) -> None:
        [identifier] = (action["identifier"] for action in run["actions"] if action["label"] == label)
        payload = {"action": "requested_action", "requested_action": {"identifier": identifier}}
        details = {"check_run": shapes.check_run(run), "sender": PERSON | {"login": by}}
        self._github.deliver("check_run", self.repository, payload | details)

    def runs_on(self, commit: str) -> list[Json]:
        return [run for run in self.repository.check_runs if run["head_sha"] == commit]

    def latest_run(self, pull: Pull) -> Json | None:
        """The one that a required check would go by."""
        return next((run for run in reversed(self.runs_on(pull.head)) if run["name"] == "preflux"), None)

    def suggestions(self, pull: Pull) -> list[Json]:
        """The comments whose suggestion can be committed: an outdated or resolved one cannot."""
        current = [comment for comment in pull.comments if comment["line"] and not comment.get("resolved")]
        return [comment for comment in current if _SUGGESTION.search(comment["body"])]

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


def _with_lines(data: bytes, first: int, last: int, replacement: str) -> bytes:
    """The file keeps its line endings, and its want of a final one."""
    lines = lines_of(data)
    new = replacement.encode().replace(b"\n", b"\r\n" if b"\r\n" in data else b"\n")
    lines[first - 1 : last] = [new if lines[last - 1].endswith(b"\n") else new.rstrip(b"\r\n")]
    return b"".join(lines)
