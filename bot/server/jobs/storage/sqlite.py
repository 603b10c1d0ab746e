"""The queue of one machine: a file that is synced at each change, and locks that the kernel releases.

`_TABLES` is a stored format, whose number is in the row `format` of `kv`. A row of `jobs` holds a job's record as JSON,
and when it is due. A lease is a lock on an empty file in `locks/`.
"""

from __future__ import annotations

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from bot.github.clones.kept import locked
from bot.server.jobs.storage.base import FORMAT, Change, Confirm, JobRow, StorageError, unknown_format

_TABLES = (
    # Format 1 kept everything here. The format stays, so that a version that knows only that one refuses the file.
    "kv (queue text not null, key text not null, value blob not null, primary key (queue, key))",
    "jobs (key text primary key, text text not null, due real not null)",
    "flows (key text primary key, flow text not null, due real not null)",
    "marks (name text primary key, until real not null)",
    "kept (name text primary key, until real not null, text text not null)",
    "counts (name text primary key, amount real not null)",
)
# From one flow the index leads straight to the next, where `group by` would go through every job.
_DUE_FLOWS = """
with recursive names (name) as (
    select min(flow) from flows
    union all select (select min(flow) from flows where flow > name) from names where name is not null
)
select name, (select min(due) from flows where flow = name) as earliest from names where earliest <= ?
"""


class SqliteStorage:
    """Make one in each process: a connection does not survive a fork."""

    def __init__(self, data_dir: Path) -> None:
        self.path, self._locks = data_dir / "queue.sqlite3", data_dir / "locks"
        self.name = str(self.path)
        self._turn = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def prepare(self) -> None:
        self._select("select 1")  # connecting does it

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None

    def now(self) -> float:
        return time.time()

    def read(self, key: str) -> JobRow | None:
        with self._database() as database:
            return _row(database, key)

    def update(self, key: str, change: Change) -> None:
        with self._database() as database:
            database.execute("begin immediate")
            if (new := change(_row(database, key))) is None:
                database.execute("delete from jobs where key = ?", [key])
            else:
                database.execute("replace into jobs values (?, ?, ?)", [key, new.text, new.due])
            if new and new.flow:
                database.execute("replace into flows values (?, ?, ?)", [key, new.flow, new.due])
            else:
                database.execute("delete from flows where key = ?", [key])

    def oldest_keys(self, due_by: float, most: int = -1, flow: str = "") -> list[str]:
        if flow:
            rows = self._select(
                "select key from flows where flow = ? and due <= ? order by due limit ?", flow, due_by, most
            )
        else:
            rows = self._select("select key from jobs where due <= ? order by due limit ?", due_by, most)
        return [key for (key,) in rows]

    def flows(self, due_by: float) -> dict[str, float]:
        return dict(self._select(_DUE_FLOWS, due_by))

    @contextmanager
    def lease(self, name: str) -> Iterator[Confirm | None]:
        with ExitStack() as held:
            try:
                held.enter_context(locked(self._locks / name, wait=False))
                is_held = True
            except BlockingIOError:
                is_held = False
            except OSError as error:
                raise StorageError(f"cannot use {self._locks}: {error.strerror}") from None
            yield (lambda: None) if is_held else None  # the kernel takes no lock from a living process

    def mark(self, name: str, seconds: float) -> None:
        with self._database() as database:
            database.execute("begin immediate")
            database.execute("delete from marks where until < ?", [self.now()])
            database.execute("replace into marks values (?, ?)", [name, self.now() + seconds])

    def marks(self) -> dict[str, float]:
        now = self.now()
        return {name: until - now for name, until in self._select("select * from marks where until > ?", now)}

    def keep(self, name: str, text: str, seconds: float) -> None:
        with self._database() as database:
            database.execute("begin immediate")
            database.execute("delete from kept where until < ?", [self.now()])
            database.execute("replace into kept values (?, ?, ?)", [name, self.now() + seconds, text])

    def recall(self, name: str) -> str | None:
        rows = self._select("select text from kept where name = ? and until > ?", name, self.now())
        return rows[0][0] if rows else None

    def count(self, amounts: Mapping[str, float]) -> None:
        add = "insert into counts values (?, ?) on conflict (name) do update set amount = amount + excluded.amount"
        with self._database() as database:
            database.execute("begin immediate")
            database.executemany(add, amounts.items())

    def counts(self) -> dict[str, float]:
        return dict(self._select("select * from counts"))

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._database() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """A transaction that the block begins ends with it."""
        try:
            with self._turn:
                self._connection = self._connection or self._connect()
                with self._connection:
                    yield self._connection
        except sqlite3.Error as error:
            raise StorageError(f"cannot use the queue at {self.name}: {error}") from None

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        with ExitStack() as on_failure:
            on_failure.callback(database.close)
            database.execute("pragma journal_mode = wal")
            database.execute("pragma synchronous = full")
            with database:
                database.execute("begin immediate")
                _bring_up_to_date(database, self.name)
            on_failure.pop_all()
        return database


def _row(database: sqlite3.Connection, key: str) -> JobRow | None:
    query = "select text, jobs.due, coalesce(flow, '') from jobs left join flows using (key) where key = ?"
    found = database.execute(query, [key]).fetchone()
    return JobRow(*found) if found else None


def _bring_up_to_date(database: sqlite3.Connection, name: str) -> None:
    for table in _TABLES:
        database.execute(f"create table if not exists {table}")
    database.execute("create index if not exists kept_by_until on kept (until)")
    database.execute("create index if not exists flows_by_due on flows (flow, due)")
    records = dict(database.execute("select key, cast(value as text) from kv order by key"))
    if (found := records.get("format", "1")) == str(FORMAT):
        return
    if found != "1":
        raise unknown_format(name, found)
    for record, job in records.items():  # in order, so that a job's newest request is the one that stays
        if record.startswith("request/"):
            _, key, request_id = record.split("/")
            progress = json.loads(records.get(f"progress/{key}", "{}"))
            text = json.dumps({"job": json.loads(job), "request_id": request_id, "delivery": "", "progress": progress})
            due = max(progress.get("not_before", 0), time.time())
            database.execute("replace into jobs values (?, ?, ?)", [key, text, due])
    for table in ("task", "schedule", "counter"):
        database.execute(f"drop table if exists {table}")
    database.execute("create index jobs_by_due on jobs (due)")
    database.execute("delete from kv")
    database.execute("insert into kv values ('preflux', 'format', ?)", [str(FORMAT).encode()])
