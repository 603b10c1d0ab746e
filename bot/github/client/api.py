"""GitHub's REST API as plain data, through PyGithub with its retries and pauses turned off."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, Self
from urllib.parse import urlsplit

from github import Auth, Github
from requests import Timeout

from bot.core.errors import PrefluxError

PUBLIC_API_URL = "https://api.github.com"

_RATE_LIMIT_WORDS = re.compile("rate limit|abuse detection|submitted too quickly", re.IGNORECASE)
_DEFAULT_PAUSE_SECONDS = 60
_TRIES_AT_ONCE = 3
_PAGE = 100

Reply = tuple[int, Mapping[str, str], Any]
"""The status, the headers by their lower-case names, and the data."""
Pages = dict[int, tuple[str, list[Any]]]
"""What is kept of a list: for each page, its ETag and its items."""


class Api:
    """For one thread: a PyGithub client can hand a thread another's response."""

    def __init__(
        self, base_url: str, auth: Auth.Auth | None = None, before_write: Callable[[], None] = lambda: None
    ) -> None:
        """`before_write` may raise, to keep a worker from writing once the job is another's."""
        self._before_write = before_write
        self.pace: Callable[[Callable[[], Reply]], Reply] = lambda read: read()
        """It makes each read, and so may delay or refuse one."""
        self.on_request: Callable[[], None] = lambda: None
        self._client = Github(
            auth=auth,
            base_url=base_url,
            api_version="2022-11-28",
            user_agent="preflux",
            retry=None,  # the default sends a failed POST up to 11 times
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def get(self, path: str, **query: str | int) -> Any:
        return self.get_reply(path, "", **query)[2]

    def find(self, path: str) -> Any:
        """None where `get` would be refused because there is no such thing."""
        try:
            return self.get(path)
        except RefusedError as refusal:
            if refusal.status not in (404, 409, 422):  # an empty repository is a 409, and an unknown SHA a 422
                raise
            return None

    def get_reply(self, path: str, etag: str = "", **query: str | int) -> Reply:
        """With the `etag` of an earlier reply, the status may be 304, which costs none of the hourly budget."""
        return self.pace(partial(_repeated, partial(self._request, "GET", path, query, etag=etag)))

    def get_all(
        self, path: str, key: str = "", kept: Pages | None = None, item: Callable[[Any], Any] = dict, **query: str | int
    ) -> list[Any]:
        """The items of every page, as `item` reads them. `key` names the list where GitHub wraps it in an object.

        An unchanged page comes from `kept`, which is brought up to date.
        """
        pages, items = {} if kept is None else kept, []
        for page in count(1):
            etag, found = pages.get(page, ("", []))
            status, headers, data = self.get_reply(path, etag, **query, per_page=_PAGE, page=page)
            if status != 304:
                found = [item(each) for each in (data[key] if key else data)]
                pages[page] = headers.get("etag", ""), found
            items += found
            # A full page can gain a next one and still be unchanged.
            if 'rel="next"' not in headers.get("link", "") and (kept is None or len(found) < _PAGE):
                break
        return items

    def send(self, method: str, path: str, body: Mapping[str, Any] | None = None, *, harmless: bool = False) -> Any:
        """It is sent once, unless it is `harmless` to repeat: nobody sees a second token or a second blob."""
        self._before_write()
        request = partial(self._request, method, path, {}, body)
        return (_repeated(request) if harmless else request())[2]

    def _request(
        self, method: str, path: str, query: dict[str, Any], body: Mapping[str, Any] | None = None, etag: str = ""
    ) -> Reply:
        self.on_request()
        asked = f"{method} {path}"
        sent = {"Accept": "application/vnd.github+json"} | ({"If-None-Match": etag} if etag else {})
        try:
            # Not requestJsonAndCheck, which hides the status and takes a 307 for success.
            status, headers, text = self._client.requester.requestJson(method, path, query, sent, body)
            if status < 300 or (etag and status == 304):
                return status, headers, json.loads(text) if text else None
        except (OSError, json.JSONDecodeError) as error:
            raise UnavailableError(f"GitHub gave no usable answer to {asked} ({type(error).__name__})") from error
        raise _failure(asked, status, headers, _complaint(text))


def _repeated(request: Callable[[], Reply]) -> Reply:
    """One stray 502 should not cost a job the requests that it has made so far."""
    for _ in range(_TRIES_AT_ONCE - 1):
        try:
            return request()
        except UnavailableError as error:
            # After a time-out, waiting again would hold the worker.
            if isinstance(error, UnauthorizedError) or isinstance(error.__cause__, Timeout):
                raise
    return request()


def web_url(api_url: str) -> str:
    """Where a browser finds the GitHub that has this API."""
    parts = urlsplit(api_url)
    return f"{parts.scheme}://{parts.netloc if parts.path else parts.netloc.removeprefix('api.')}"


def _failure(asked: str, status: int, headers: Mapping[str, str], complaint: str) -> Exception:
    message = f"GitHub answered {status} to {asked}" + (f": {complaint}" if complaint else "")
    told_to_wait = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0"
    if status == 429 or (status == 403 and told_to_wait) or (status < 500 and _RATE_LIMIT_WORDS.search(complaint)):
        return PostponedError(message, _pause(headers))
    if status == 401:
        return UnauthorizedError(message)
    # A redirect means a renamed repository, whose new name the next attempt reads.
    return RefusedError(message, status) if 400 <= status < 500 else UnavailableError(message)


def _pause(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        if "retry-after" in headers:
            return max(int(headers["retry-after"]), 1)
        if headers["x-ratelimit-remaining"] == "0":
            return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return _DEFAULT_PAUSE_SECONDS


def _complaint(text: str) -> str:
    try:
        reply = json.loads(text)
        return "; ".join(str(part) for part in [reply["message"], *reply.get("errors", [])])[:300]
    except (ValueError, KeyError, TypeError):
        return ""  # a proxy's HTML, say


class RefusedError(PrefluxError):
    """GitHub said no, and would say so again."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TryAgainError(Exception):
    """Read GitHub and plan again later."""


class UnavailableError(TryAgainError):
    """No usable answer came. A write may or may not have happened."""


class UnauthorizedError(UnavailableError):
    """The token has expired, or is too new for GitHub to know."""


class PostponedError(TryAgainError):
    """Nothing is wrong, but the work must wait: for a rate limit to end, or to start on a newer head."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds
