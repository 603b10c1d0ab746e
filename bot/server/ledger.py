"""The record of jobs that have not ended. huey forgets a task when it starts; this does not."""

from __future__ import annotations

import json
import time
import uuid
from dataclasses import asdict, dataclass, replace
from typing import Any

from bot.core.errors import PrefluxError
from bot.github.job import Job

FORMAT = 1


@dataclass(frozen=True)
class Progress:
    heads: tuple[str, ...] = ()
    """The commits on which a check may be running."""
    failures: int = 0
    """Tries that GitHub did not answer."""
    interruptions: int = 0
    """Tries in a row that began and never ended."""
    not_before: float = 0


class Entry:
    """Every request for one job so far. Only the holder of the job's lock may use it."""

    def __init__(self, storage: Any, job: Job, request_ids: list[str], progress: Progress) -> None:
        self.job, self.progress = job, progress
        self._storage, self._request_ids = storage, request_ids

    @property
    def request_id(self) -> str:
        return self._request_ids[-1]

    @property
    def heads(self) -> tuple[str, ...]:
        return self.progress.heads

    def remember_head(self, head: str) -> None:
        if head not in self.heads:
            self.save(replace(self.progress, heads=(*self.heads, head)))

    def is_superseded(self) -> bool:
        prefix = f"request/{self.job.key}/"
        return any(name.startswith(prefix) and name > prefix + self.request_id for name in self._storage.result_items())

    def save(self, progress: Progress) -> None:
        self._storage.put_data(f"progress/{self.job.key}", json.dumps(asdict(progress)).encode())
        self.progress = progress

    def end(self) -> None:
        """A request that came in meanwhile stays."""
        self._storage.delete_data(f"progress/{self.job.key}")
        for request_id in self._request_ids:
            self._storage.delete_data(f"request/{self.job.key}/{request_id}")


class Ledger:
    """JSON in huey's key-value storage. Each request has a record of its own, so adding one needs no lock."""

    def __init__(self, storage: Any) -> None:
        self._storage = storage

    def check_format(self, name: str) -> None:
        self._storage.put_if_empty("format", str(FORMAT).encode())
        if (found := bytes(self._storage.peek_data("format")).decode()) != str(FORMAT):
            raise PrefluxError(f"{name} has format {found}, which needs another version of preflux")

    def add(self, job: Job) -> None:
        request_id = f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}"  # sorts by age
        self._storage.put_data(f"request/{job.key}/{request_id}", json.dumps(asdict(job)).encode())

    def job_keys(self) -> list[str]:
        return sorted({name.split("/")[1] for name in self._storage.result_items() if name.startswith("request/")})

    def entry(self, key: str) -> Entry | None:
        records, prefix = self._storage.result_items(), f"request/{key}/"
        if not (request_ids := sorted(name.removeprefix(prefix) for name in records if name.startswith(prefix))):
            return None
        progress = Progress(**json.loads(records.get(f"progress/{key}", b"{}")))
        job = Job(**json.loads(records[prefix + request_ids[-1]]))
        return Entry(self._storage, job, request_ids, replace(progress, heads=tuple(progress.heads)))
