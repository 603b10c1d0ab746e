"""Whose job is next.

- A worker takes the highest priority. Within that it takes the installation, and then the repository, that has the
  fewest jobs running and had its turn longest ago.
- So that nothing starves, every fifth turn goes to the oldest job, if that has waited five minutes.
- While all of a server's workers are busy, three reserve threads take jobs too: two for urgent jobs, and one for an
  installation that has none running.
- If no worker takes a job at once, a thread that only calls the API creates its check run: queued, or passed by the
  emergency label.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple, Self

from bot.github.job import Job

OVERDUE_SECONDS = 300
TURNS_FOR_ONE_OVERDUE = 5
TURN_SECONDS = 600
"""How long a repository's turn is remembered."""
RUNNING = "running/"
_TURN = "turn/"


class Priority(IntEnum):
    """Part of a stored flow's name."""

    EMERGENCY_PASS = 0
    """Only until the pass is given. The analysis after it may be the one that hangs, so it gets no reserve."""
    URGENT = 1
    FRESH = 2
    BACKGROUND = 3


class Role(StrEnum):
    """Of a thread that takes jobs."""

    WORKER = auto()
    URGENT_RESERVE = auto()
    INSTALLATION_RESERVE = auto()
    API_ONLY = auto()


class Flow(NamedTuple):
    """As in fair queueing: the jobs of one repository and priority, which are served oldest first.

    The storage can list the flows, so choosing a job costs the same however many are waiting.
    """

    priority: int
    installation: int
    repository: int
    lacks_run: int
    """1 if its jobs have no check run on GitHub yet."""

    @classmethod
    def of(cls, job: Job, lacks_run: bool) -> Self:
        if job.relabelled and job.head:
            priority = Priority.EMERGENCY_PASS if lacks_run else Priority.FRESH
        elif job.is_urgent:
            priority = Priority.URGENT
        else:
            priority = Priority.BACKGROUND if job.quiet or not job.supersedes else Priority.FRESH
        return cls(int(priority), job.installation_id, job.repository_id, int(lacks_run))

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(*map(int, name.split("/")))

    def __str__(self) -> str:
        return "/".join(map(str, self))


def is_awaited(job: Job) -> bool:
    """Whether someone is watching for its check."""
    has_check = job.kind == "group" or (job.kind == "review" and isinstance(job.subject, int))
    return has_check and Flow.of(job, lacks_run=True).priority < Priority.BACKGROUND


def running_mark(job: Job, instance: str, role: Role) -> str:
    return f"{RUNNING}{instance}/{role}/{job.installation_id}/{job.repository_id}/{job.key}"


def turn_mark(job: Job, role: Role) -> str:
    return f"{_turns(role)}{job.installation_id}/{job.repository_id}"


def _turns(role: Role) -> str:
    return f"{_TURN}{'api' if role == Role.API_ONLY else 'analysis'}/"


def in_order(flows: Mapping[str, float], marks: Mapping[str, float], role: Role) -> list[Flow]:
    """Those of the due flows that are for this role. `flows` and `marks` are as the storage gives them."""
    running: Counter[tuple[int, ...]] = Counter()
    last_turn: dict[tuple[int, ...], float] = {}
    for name, seconds_left in marks.items():
        if name.startswith(RUNNING) and role != Role.API_ONLY:
            installation, repository = map(int, name.split("/")[3:5])
            running.update([(installation,), (installation, repository)])
        elif name.startswith(_turns(role)):
            installation, repository = map(int, name.split("/")[2:4])
            for owner in (installation,), (installation, repository):
                last_turn[owner] = max(seconds_left, last_turn.get(owner, 0))

    due = list(map(Flow.named, flows))
    only_background = all(flow.priority == Priority.BACKGROUND for flow in due)

    def is_for_role(flow: Flow) -> bool:
        match role:
            case Role.WORKER:
                return True
            case Role.URGENT_RESERVE:
                return flow.priority == Priority.URGENT
            case Role.INSTALLATION_RESERVE:
                # The workers share out the background jobs fairly, but only while no other job is due.
                is_served = flow.priority == Priority.BACKGROUND and only_background
                return flow.priority != Priority.EMERGENCY_PASS and not is_served and not running[flow.installation,]
            case Role.API_ONLY:
                return bool(flow.lacks_run)

    def place(flow: Flow) -> tuple[float, ...]:
        owners = (flow.installation,), (flow.installation, flow.repository)
        shares = (share for owner in owners for share in (running[owner], last_turn.get(owner, 0)))
        return flow.priority, *shares, flows[str(flow)]

    return sorted(filter(is_for_role, due), key=place)
