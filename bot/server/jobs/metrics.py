"""Heartbeats and Prometheus metrics. They are kept in the queue's storage, so they cover all processes and machines."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from bot.server.jobs.fairness import RUNNING, Role
from bot.server.jobs.queue import TryOutcome
from bot.server.jobs.storage.base import Storage, StorageError

BEAT_SECONDS = 3
SILENCE_SECONDS = 15
_LIVING, _HUNG = "worker/", "hung/"
_BUCKETS = (1, 3, 10, 30, 100, 300, math.inf)


def count_try(storage: Storage, outcome: TryOutcome, seconds: float) -> None:
    buckets = {f"within/{bound}": 1 for bound in _BUCKETS if seconds <= bound}
    storage.count({f"tries/{outcome}": 1, "seconds": seconds, **buckets})


class QueueMetrics(Collector):
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def collect(self) -> Iterator[Metric]:
        try:
            metrics = list(self._read())
        except StorageError:
            metrics = []
        yield GaugeMetricFamily("preflux_queue_up", "Whether the queue can be read", int(bool(metrics)))
        yield from metrics

    def _read(self) -> Iterator[Metric]:
        now, counts = self._storage.now(), self._storage.counts()
        due = self._storage.oldest_keys(now)
        oldest = self._storage.read(due[0]) if due else None
        meaning = "Jobs that have not ended; those being worked on are due"
        jobs = GaugeMetricFamily("preflux_jobs", meaning, labels=["state"])
        jobs.add_metric(["due"], len(due))
        jobs.add_metric(["delayed"], len(set(self._storage.oldest_keys(math.inf)).difference(due)))
        yield jobs
        waited = max(now - oldest.due, 0) if oldest else 0
        yield GaugeMetricFamily("preflux_oldest_job_seconds", "How long a job has been due", waited)
        marks = self._storage.marks()
        yield GaugeMetricFamily("preflux_workers", "Living workers", len(living_workers(marks)))
        yield GaugeMetricFamily("preflux_hung_workers", "Workers with a job that hangs", len(hung_workers(marks)))
        running = GaugeMetricFamily("preflux_running_jobs", "Jobs in hand, by what runs them", labels=["role"])
        roles = [name.split("/")[2] for name in marks if name.startswith(RUNNING)]
        for role in (Role.WORKER, Role.URGENT_RESERVE, Role.INSTALLATION_RESERVE):
            running.add_metric([role], roles.count(role))
        yield running
        tries = CounterMetricFamily("preflux_tries", "Tries of a job, by how they ended", labels=["outcome"])
        for outcome in TryOutcome:
            tries.add_metric([outcome], counts.get(f"tries/{outcome}", 0))
        yield tries
        buckets = [(floatToGoString(bound), counts.get(f"within/{bound}", 0)) for bound in _BUCKETS]  # type: ignore[no-untyped-call]
        yield HistogramMetricFamily("preflux_try_seconds", "How long a try took", buckets, counts.get("seconds", 0))
        for name, meaning in (
            ("sweeps", "Sweeps that have ended"),
            ("sweep_jobs", "Jobs that a sweep added"),
            ("sweep_failures", "Lists that a sweep could not read"),
        ):
            yield CounterMetricFamily(f"preflux_{name}", meaning, counts.get(name, 0))


def beat(storage: Storage, instance: str, slot: int) -> None:
    """A worker is named by its command and its slot, which its replacement takes over."""
    storage.mark(f"{_LIVING}{instance}/{slot}", SILENCE_SECONDS)


def report_hang(storage: Storage, instance: str, slot: int) -> None:
    """The mark expires unless it is set again."""
    storage.mark(f"{_HUNG}{instance}/{slot}", BEAT_SECONDS)


def living_workers(marks: Mapping[str, float], instance: str = "") -> list[str]:
    return [name for name in marks if name.startswith(_LIVING + instance)]


def hung_workers(marks: Mapping[str, float], instance: str = "") -> list[str]:
    return [name for name in marks if name.startswith(_HUNG + instance)]
