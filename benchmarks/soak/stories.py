"""What the authors do, and what each of them must find at the end."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass, field

from standin.author import Author
from standin.git import Files
from standin.state import Json, Pull

MAIN = {
    "clusters/edge/flux-system/gotk-sync.yaml": """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@git.example.com/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 5m, path: ./clusters/edge, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
}

# Whether each push leaves the fault in: so a fault is made, repaired, made late, or outlives a push.
_PLOTS = ((False,), (True,), (False,), (True,), (True, False), (False, True), (True, True))
_SHARE_DELIVERED_TWICE = 0.1


@dataclass
class Story:
    author: Author
    name: str
    plot: tuple[bool, ...]
    is_delivered_twice: bool
    pull: Pull = field(init=False)
    heads: list[str] = field(default_factory=list)

    @classmethod
    def drawn(cls, author: Author, name: str, chance: random.Random) -> Story:
        return cls(author, name, chance.choice(_PLOTS), chance.random() < _SHARE_DELIVERED_TWICE)

    @property
    def path(self) -> str:
        return f"clusters/edge/{self.name}.yaml"

    def act(self) -> None:
        """The next push."""
        if self.heads:
            self.author.push(self.pull, self._files())
        else:
            self.pull = self.author.open_pull(self._files())
            if self.is_delivered_twice:
                self.author.announce(self.pull, "opened")
        self.heads.append(self.pull.head)

    def has_verdict(self) -> bool:
        runs = self._runs(self.heads[-1])
        return bool(runs) and runs[-1]["conclusion"] not in (None, "cancelled")

    def wrong_verdicts(self) -> list[str]:
        """A head that was superseded may have none. A crash ends as a failure too, but names no place."""
        wrong = [] if self.has_verdict() else [f"{self.name} has no verdict"]
        for head, is_faulty in zip(self.heads, self.plot, strict=False):
            wanted = ("failure", [self.path]) if is_faulty else ("success", [])
            for run in self._runs(head):
                found = run["conclusion"], [annotation["path"] for annotation in run["annotations"]]
                if run["conclusion"] not in (None, "cancelled") and found != wanted:
                    wrong.append(f"{self.name} got {found}, not {wanted}: {run['output']['title']}")
        return wrong

    def wrong_comments(self) -> list[str]:
        """One fault has one review for good, and one comment until it is repaired."""
        found = Counter(comments=len(self.pull.comments), reviews=len(self.pull.reviews))
        is_right = found["comments"] == self.plot[-1] and self.plot[-1] <= found["reviews"] <= any(self.plot)
        return [] if is_right else [f"{self.name} has {dict(found)} after {self.plot}"]

    def _runs(self, head: str) -> list[Json]:
        return [run for run in self.author.repository.check_runs if run["head_sha"] == head]

    def _files(self) -> Files:
        namespace = "" if self.plot[len(self.heads)] else "  namespace: default\n"
        account = f"apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {self.name}\n{namespace}"
        return {self.path: account, "NOTES.md": f"Push {len(self.heads)}\n"}
