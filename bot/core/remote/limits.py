"""What one fetch, and all those of an analysis, may cost."""

from __future__ import annotations

import threading

from bot.core.message import Message, msg
from bot.core.remote.results import FetchError

CONNECT_SECONDS = 5.0
SILENT_SECONDS = 10.0
REQUEST_SECONDS = 60.0
REDIRECTS = 5
DOWNLOAD_BYTES = 100 << 20
FILE_BYTES = 32 << 20
UNPACKED_BYTES = 256 << 20
FILES = 50_000

REQUESTS_AT_ONCE = 8
ALL_REQUESTS = 3000
ALL_SECONDS = 600
ALL_BYTES = 1 << 30


class Allowance:
    def __init__(self, amount: float, words: Message) -> None:
        self._left, self._words, self._lock = amount, words, threading.Lock()

    def spend(self, amount: float) -> None:
        with self._lock:
            self._left -= amount

    def check(self) -> None:
        if self._left <= 0:
            raise FetchError(msg("this analysis has reached its limit of {}", self._words))


class Budget:
    def __init__(self) -> None:
        self.requests = Allowance(ALL_REQUESTS, msg("{} requests to other hosts", ALL_REQUESTS))
        self.seconds = Allowance(ALL_SECONDS, msg("{} seconds of fetching", ALL_SECONDS))
        self.bytes = Allowance(ALL_BYTES, msg("{} MB fetched and unpacked", ALL_BYTES >> 20))


def check_unpacked(files: int, size: int) -> None:
    if files > FILES:
        raise FetchError(msg("it holds more than {} files", FILES))
    if size > UNPACKED_BYTES:
        raise FetchError(msg("it unpacks to more than {} MB", UNPACKED_BYTES >> 20))
