"""What the authors do, and what each of them must find at the end."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.soak.bases import NEEDS, Base, Need
from standin.author import Author
from standin.git import Files
from standin.state import Json, Pull

# Whether each push leaves the fault in: so a fault is made, repaired, made late, or outlives a push.
_PLOTS = ((False,), (True,), (False,), (True,), (True, False), (False, True), (True, True))
_SHARE_DELIVERED_TWICE = 0.1
_SHARE_DEPENDENT = 0.3


@dataclass
class Story:
    """A pull request that no push to its base can affect."""

    author: Author
    name: str
    plot: tuple[bool, ...]
    is_delivered_twice: bool
    pull: Pull = field(init=False)
    heads: list[str] = field(default_factory=list)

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
            wrong += self._wrong_runs(self._verdicts(head), is_faulty=is_faulty)
        return wrong

    def needless_runs(self) -> list[str]:
        """Verdicts that repeat the one before. Each delivery of a webhook asks for one."""
        pairs = [pair for head in self.heads for pair in pairwise(self._verdicts(head))]
        repeated = [later for earlier, later in pairs if _outcome(earlier) == _outcome(later)]
        needless = repeated[1:] if self.is_delivered_twice else repeated
        return [f"{self.name} got run {run['id']}, which says nothing new" for run in needless]

    def wrong_comments(self) -> list[str]:
        """One fault has one review for good, and one comment until it is repaired."""
        found = Counter(comments=len(self.pull.comments), reviews=len(self.pull.reviews))
        is_right = found["comments"] == self.plot[-1] and self.plot[-1] <= found["reviews"] <= any(self.plot)
        return [] if is_right else [f"{self.name} has {dict(found)} after {self.plot}"]

    def _wrong_runs(self, runs: list[Json], *, is_faulty: bool) -> list[str]:
        wanted = ("failure", [self.path]) if is_faulty else ("success", [])
        wrong = [run for run in runs if _outcome(run) != wanted]
        return [f"{self.name} got {_outcome(run)}, not {wanted}: {run['output']['title']}" for run in wrong]

    def _verdicts(self, head: str) -> list[Json]:
        return [run for run in self._runs(head) if run["conclusion"] not in (None, "cancelled")]

    def _runs(self, head: str) -> list[Json]:
        return [run for run in self.author.repository.check_runs if run["head_sha"] == head]

    def _files(self) -> Files:
        namespace = "" if self.plot[len(self.heads)] else "  namespace: default\n"
        account = f"apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {self.name}\n{namespace}"
        return {self.path: account, "NOTES.md": f"Push {len(self.heads)}\n"}


@dataclass
class DependentStory(Story):
    """A sound pull request, which fails for as long as its base lacks what it needs."""

    base: Base = field(kw_only=True)
    need: Need = field(kw_only=True)

    @property
    def path(self) -> str:
        return self.need.user_path.replace("NAME", self.name)

    def turns(self) -> list[str]:
        """The verdicts that took the place of another."""
        conclusions = [[run["conclusion"] for run in self._verdicts(head)] for head in self.heads]
        return [later for each in conclusions for earlier, later in pairwise(each) if earlier != later]

    def wrong_verdicts(self) -> list[str]:
        """The last is that of the last base. Timing decides which bases the others saw."""
        if not self.has_verdict():
            return [f"{self.name} has no verdict"]
        *earlier, last = (run for head in self.heads for run in self._verdicts(head))
        failures = [run for run in earlier if run["conclusion"] != "success"]
        wrong = self._wrong_runs(failures, is_faulty=bool(self._removals()))
        return wrong + self._wrong_runs([last], is_faulty=self.need in self.base.gone)

    def wrong_comments(self) -> list[str]:
        """Each time that the fault comes may bring a review."""
        found, is_faulty = (len(self.pull.comments), len(self.pull.reviews)), self.need in self.base.gone
        is_right = found[0] == is_faulty and is_faulty <= found[1] <= len(self._removals())
        return [] if is_right else [f"{self.name} has {found[0]} comments and {found[1]} reviews; fails: {is_faulty}"]

    def _removals(self) -> list[str]:
        return [commit for need, commit in self.base.removals if need == self.need]

    def _files(self) -> Files:
        return {self.path: self.need.user.replace("NAME", self.name), "NOTES.md": f"Push {len(self.heads)}\n"}


def draw_story(base: Base, name: str, chance: random.Random) -> Story:
    plot, is_twice = chance.choice(_PLOTS), chance.random() < _SHARE_DELIVERED_TWICE
    if chance.random() < _SHARE_DEPENDENT:
        return DependentStory(base.author, name, (False,) * len(plot), is_twice, base=base, need=chance.choice(NEEDS))
    return Story(base.author, name, plot, is_twice)


def _outcome(run: Json) -> tuple[str, list[str]]:
    return run["conclusion"], [annotation["path"] for annotation in run["annotations"]]
