"""One commit of a Git repository, over smart HTTP.

The two requests are made here, under the same rules as all others. git itself only reads the pack, with no network.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from bot.core.message import msg
from bot.core.remote.access import Login
from bot.core.remote.address import Address, ssh_as_https
from bot.core.remote.client import THROTTLING, Client, address_of, basic, body_of
from bot.core.remote.protocols.pack import read_pack
from bot.core.remote.results import AbsentError, DeniedError, Fetched, FetchError, ThrottledError
from bot.core.remote.versions import in_range, newest_first, parse_version

_SHA = re.compile("[0-9a-f]{40}")
_SERVICE = "git-upload-pack"
_CAPABILITIES = ("multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress")
# Some hosts serve a repository without its `.git` only to a client that calls itself git.
_AGENT = {"User-Agent": "git/2.0 (preflux)"}
_FLUX_DEFAULT_BRANCH = "master"


class _Advertisement(Struct, frozen=True):
    base_url: Address
    """Where the repository is, after redirects."""
    refs: Mapping[str, str]
    capabilities: frozenset[str]

    def commit(self, name: str) -> str:
        return self.refs.get(name + "^{}") or self.refs[name]


def fetch_commit(client: Client, url: str, ref: Mapping[str, str]) -> Fetched:
    address = replace(address_of(ssh_as_https(url)), query="")
    pinned = ref.get("commit", "").lower() or (ref["name"] if _SHA.fullmatch(ref.get("name", "")) else "")
    if pinned and not _SHA.fullmatch(pinned):
        raise FetchError(msg("{} is not a commit's full SHA", pinned))

    def fetch(login: Login | None) -> Fetched:
        def listed() -> _Advertisement:
            return client.once(("refs", address, login), lambda: _discover(client, address, login))

        name = "" if pinned else _choose(listed(), ref, address)
        commit = pinned or listed().commit(name)

        def download() -> bytes:
            pack = _download(client, address, login, listed(), pinned or listed().refs[name])
            client.tree(pack, read_pack, commit)  # raises for a damaged pack, so that it is not cached
            return pack

        def read() -> Fetched:
            tree = client.tree(client.kept(address, commit, login, download), read_pack, commit)
            return Fetched(client.once(("commit", commit), lambda: tree), commit)

        return client.once(("git", address, commit, login), read)

    fetched, is_private = client.with_login_if_needed(address, fetch)
    return replace(fetched, needed_credentials=is_private)


def _choose(listed: _Advertisement, ref: Mapping[str, str], address: Address) -> str:
    """The full name of the ref, in source-controller's order of precedence."""
    tags, branches = (
        [name.removeprefix(prefix) for name in listed.refs if name.startswith(prefix) and "^" not in name]
        for prefix in ("refs/tags/", "refs/heads/")
    )
    if wanted := ref.get("name"):
        names = [start + wanted for start in ("", "refs/", "refs/tags/", "refs/heads/")]
        what, offered = msg("ref"), [*tags, *branches]
        if wanted not in listed.refs and wanted.startswith("refs/"):
            offered = [name for name in listed.refs if name.startswith(("refs/tags/", "refs/heads/"))]
    elif wanted := ref.get("tag"):
        what, names, offered = msg("tag"), [f"refs/tags/{wanted}"], tags
    elif wanted := ref.get("semver"):
        best, *others = in_range(tags, wanted, msg("{}", address.shown))
        equals = [best, *(tag for tag in others if parse_version(tag) == parse_version(best))]
        if len({listed.commit(f"refs/tags/{tag}") for tag in equals}) > 1:
            raise FetchError(msg("the tags {} and {} match {} equally well", *equals[:2], wanted))
        return f"refs/tags/{best}"
    else:
        wanted = ref.get("branch") or _FLUX_DEFAULT_BRANCH
        what, names, offered = msg("branch"), [f"refs/heads/{wanted}"], branches
    if found := next((name for name in names if name in listed.refs), None):
        return found
    if ref.get("name") and re.fullmatch("[0-9a-f]{7,39}", wanted):
        raise FetchError(msg("{} is not a commit's full SHA", wanted))
    offered = [name for name in offered if "^" not in name]
    raise AbsentError(msg("{} has no {} {}", address.shown, what, wanted), newest_first(offered))


def _discover(client: Client, address: Address, login: Login | None) -> _Advertisement:
    reply = client.request(replace(address.below("info/refs"), query=f"service={_SERVICE}"), basic(login), _AGENT)
    body = body_of(reply, address)
    is_git = reply.headers.get("content-type", "").startswith(f"application/x-{_SERVICE}-")
    packets = list(_packets(body, address)) if is_git or body[4:8] == b"ERR " else []
    if not is_git or body[-4:] != b"0000":
        # It may be a page that asks a person to sign in.
        raise DeniedError(msg("{} does not answer as a Git repository does", address.shown), reply.status)
    refs, capabilities = {}, set()
    for packet in packets:
        line, _, offered = packet.decode(errors="replace").rstrip("\n").partition("\0")
        capabilities.update(offered.split())
        sha, _, name = line.partition(" ")
        if _SHA.fullmatch(sha) and sha.strip("0"):
            refs[name] = sha
    if not refs:
        raise FetchError(msg("{} shows no commits", address.shown))
    base_url = replace(reply.address, path=reply.address.path.removesuffix("/info/refs"), query="")
    return _Advertisement(base_url, refs, frozenset(capabilities))


def _download(client: Client, address: Address, login: Login | None, listed: _Advertisement, sha: str) -> bytes:
    want = " ".join(["want", sha, *(each for each in _CAPABILITIES if each in listed.capabilities)])
    lines = [want, *(["deepen 1"] if "shallow" in listed.capabilities else []), "", "done"]
    body = "".join(f"{len(line) + 5:04x}{line}\n" if line else "0000" for line in lines).encode()
    headers = {"Content-Type": f"application/x-{_SERVICE}-request", "Accept": f"application/x-{_SERVICE}-result"}
    target = listed.base_url.below(_SERVICE)
    authorization = client.passed_on(basic(login), address, target)
    reply = client.request(target, authorization, headers | _AGENT, body, method="POST")
    if reply.status == 401 and not login:  # it has just listed its refs with no login, so it is not private
        raise ThrottledError(address.authority, reply.status)
    answer = body_of(reply, address)
    if pack := b"".join(packet[1:] for packet in _packets(answer, address) if packet.startswith(b"\1")):
        return pack
    raise FetchError(msg("{} did not send commit {}", address.shown, sha))


def _packets(data: bytes, address: Address) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        if not re.fullmatch(b"[0-9a-fA-F]{4}", data[at : at + 4]):
            raise FetchError(msg("{} does not answer as a Git repository does", address.shown))
        end = at + max(int(data[at : at + 4], 16), 4)
        if (packet := data[at + 4 : end]).startswith((b"ERR ", b"\3")):
            # Git sends its errors inside a reply with status 200.
            said = packet.removeprefix(b"ERR ").lstrip(b"\3").decode(errors="replace").strip()
            if THROTTLING.search(said):
                raise ThrottledError(address.authority, 200)
            raise DeniedError(msg("{} answered with the error {}", address.shown, said[:200]), 200)
        yield packet
        at = end
