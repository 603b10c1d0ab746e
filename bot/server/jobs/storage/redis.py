"""The queue of many machines. A lease lapses unless it is renewed, so a job outlives the machine that runs it.

Its keys start with `preflux:`, and are a stored format. `format` is 2. `job:KEY` is a hash of a `JobRow`'s text and due
time, `due` sorts the keys by that time, and `lease:NAME` is a lock. `marks`, `kept:NAME` and `counts` hold what
`Storage` gives under those names.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.exceptions import LockError
from redis.retry import Retry

from bot.server.jobs.storage.base import FORMAT, Change, Confirm, JobRow, LeaseLostError, StorageError, unknown_format

LEASE_SECONDS = 20.0
"""Longer than a write to GitHub may take, since each begins with a renewal."""

_RENEW_EVERY_SECONDS = LEASE_SECONDS / 5
_TIMEOUT_SECONDS = 2  # tried twice, and a webhook has ten
_FORMAT, _JOB, _DUE, _LEASE, _MARKS, _KEPT, _COUNTS = (
    f"preflux:{name}" for name in ("format", "job:", "due", "lease:", "marks", "kept:", "counts")
)
_FLOW_OF, _FLOW, _FLOWS = "preflux:flow-of", "preflux:flow:", "preflux:flows"
"""Each job's flow; each flow's jobs, by due time; and the flows, by their first."""
_NOTE_FIRST_DUE = """
local due = redis.call('zrange', KEYS[1], 0, 0, 'withscores')[2]
if due then redis.call('zadd', KEYS[2], due, ARGV[1]) else redis.call('zrem', KEYS[2], ARGV[1]) end
"""


class RedisStorage:
    name = "REDIS_URL"

    def __init__(self, url: str) -> None:
        self._client = Redis.from_url(
            url,
            decode_responses=True,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),  # for a connection that a restart of Redis has closed
        )

    def prepare(self) -> None:
        with self._redis() as redis:
            redis.set(_FORMAT, FORMAT, nx=True)
            if (found := redis.get(_FORMAT)) != str(FORMAT):
                raise unknown_format(f"the queue at {self.name}", found)

    def close(self) -> None:
        self._client.close()

    def now(self) -> float:
        with self._redis() as redis:
            seconds, microseconds = redis.time()
        return float(seconds + microseconds / 1e6)

    def read(self, key: str) -> JobRow | None:
        with self._redis() as redis:
            return _row(redis, key)

    def update(self, key: str, change: Change) -> None:
        def attempt(pipe: Any) -> None:
            new, old_flow = change(_row(pipe, key)), pipe.hget(_FLOW_OF, key)
            pipe.multi()
            if old_flow:
                pipe.hdel(_FLOW_OF, key).zrem(_FLOW + old_flow, key)
            if new is None:
                pipe.delete(_JOB + key).zrem(_DUE, key)
            else:
                pipe.hset(_JOB + key, mapping={"text": new.text, "due": new.due}).zadd(_DUE, {key: new.due})
            if new and new.flow:
                pipe.hset(_FLOW_OF, key, new.flow).zadd(_FLOW + new.flow, {key: new.due})
            for flow in filter(None, {old_flow, new and new.flow}):
                pipe.eval(_NOTE_FIRST_DUE, 2, _FLOW + flow, _FLOWS, flow)

        with self._redis() as redis:
            redis.transaction(attempt, _JOB + key)

    def oldest_keys(self, due_by: float, most: int = -1, flow: str = "") -> list[str]:
        with self._redis() as redis:
            return list(redis.zrangebyscore(_FLOW + flow if flow else _DUE, "-inf", due_by, start=0, num=most))

    def flows(self, due_by: float) -> dict[str, float]:
        with self._redis() as redis:
            return dict(redis.zrangebyscore(_FLOWS, "-inf", due_by, withscores=True))

    @contextmanager
    def lease(self, name: str) -> Iterator[Confirm | None]:
        with self._redis() as redis:
            lock = redis.lock(_LEASE + name, timeout=LEASE_SECONDS, blocking=False, thread_local=False)
            acquired = lock.acquire()
        if not acquired:
            yield None
            return
        ended = threading.Event()

        def confirm() -> None:
            with self._redis():
                lock.reacquire()

        def keep_renewed() -> None:
            while not ended.wait(_RENEW_EVERY_SECONDS):
                with suppress(StorageError):  # the holder learns of it when it next confirms
                    confirm()

        threading.Thread(target=keep_renewed, daemon=True).start()
        try:
            yield confirm
        finally:
            ended.set()
            with suppress(RedisError):
                lock.release()

    def mark(self, name: str, seconds: float) -> None:
        now = self.now()
        with self._redis() as redis:
            redis.pipeline().zremrangebyscore(_MARKS, "-inf", now).zadd(_MARKS, {name: now + seconds}).execute()

    def marks(self) -> dict[str, float]:
        now = self.now()
        with self._redis() as redis:
            return {name: until - now for name, until in redis.zrangebyscore(_MARKS, f"({now}", "inf", withscores=True)}

    def keep(self, name: str, text: str, seconds: float) -> None:
        with self._redis() as redis:
            redis.set(_KEPT + name, text, px=max(round(seconds * 1000), 1))

    def recall(self, name: str) -> str | None:
        with self._redis() as redis:
            text: str | None = redis.get(_KEPT + name)
        return text

    def count(self, amounts: Mapping[str, float]) -> None:
        with self._redis() as redis, redis.pipeline() as pipe:
            for name, amount in amounts.items():
                pipe.hincrbyfloat(_COUNTS, name, amount)
            pipe.execute()

    def counts(self) -> dict[str, float]:
        with self._redis() as redis:
            return {name: float(amount) for name, amount in redis.hgetall(_COUNTS).items()}

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._client
        except LockError:
            raise LeaseLostError("this worker's lease has lapsed") from None
        except RedisError as error:
            raise StorageError(f"cannot use the queue at {self.name}: {error}") from None


def _row(redis: Any, key: str) -> JobRow | None:
    found = redis.hgetall(_JOB + key)
    return JobRow(found["text"], float(found["due"]), redis.hget(_FLOW_OF, key) or "") if found else None
