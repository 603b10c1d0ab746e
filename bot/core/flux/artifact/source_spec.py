"""What the address and the login of a source say, without asking its host."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from bot.core.flux.objects import Object, shown
from bot.core.source.values import Data, text_at

_URL = re.compile(r"(?:\w+://)?(?:[^@/]*@)?([^/:]+)(?::\d+(?=/))?[:/]+(.*?)(?:\.git)?/*")
_TOKEN = re.compile(r"([?&][\w-]*(?:token|key|sig|signature|secret|password|credential)=)[^&]*", re.IGNORECASE)
_FIXED = re.compile(r"(\w+[-/])*v?\d+\.\d+\.\d+.*|[0-9a-f]{40}")
_CREDENTIALS = ("secretRef", "serviceAccountName", "certSecretRef", "proxySecretRef")


def same_repository(url: str, other: str) -> bool:
    """Whatever the scheme, user, port, `.git` and letter case."""
    first, second = _URL.fullmatch(url.lower()), _URL.fullmatch(other.lower())
    return first is not None and second is not None and first.groups() == second.groups()


def has_url(spec: Any, urls: Iterable[str]) -> bool:
    """Whether the source with this spec is the repository at one of `urls`."""
    return any(same_repository(text_at(spec, "url"), url) for url in urls)


def segments_of(url: str) -> list[str]:
    """The owner comes first, and the repository's name last."""
    found = _URL.fullmatch(url.lower())
    return found[2].split("/") if found else [""]


def without_credentials(url: str) -> str:
    url = _TOKEN.sub(r"\1***", url)
    scheme, mark, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}" if mark and not scheme.endswith("ssh") else url


def ref_forms(spec: Any) -> tuple[str, ...]:
    """The keys of a source's `spec.ref`, strongest first. For Git a tag outranks a range, whatever Flux's docs say."""
    is_oci = shown(spec, "url").startswith("oci://")
    return ("digest", "semver", "tag") if is_oci else ("commit", "name", "tag", "semver", "branch")


def pin_of(spec: Any) -> tuple[str, str] | None:
    """The key of `spec.ref` that decides, and its value."""
    return next(((form, value) for form in ref_forms(spec) if (value := text_at(spec, "ref", form))), None)


def followed_ref(spec: Any) -> tuple[str, str] | None:
    """Like `pin_of`, but `name: refs/heads/main` is the same as `branch: main`."""
    pin = pin_of(spec)
    is_branch = pin and pin[0] == "name" and pin[1].startswith("refs/heads/")
    return ("branch", pin[1].removeprefix("refs/heads/")) if pin and is_branch else pin


def looks_fixed(ref: str) -> bool:
    """A commit or a whole version, which nobody moves."""
    return _FIXED.fullmatch(ref) is not None


def has_credentials(spec: Data) -> bool:
    """If so, the cluster may see versions in the source that preflux cannot."""
    return any(spec.get(key) for key in _CREDENTIALS) or spec.get("provider") not in (None, "", "generic")


def may_be_published_by_merge(source: Object, our_urls: Sequence[str]) -> bool:
    """Whether a merge here may publish to it: it may be a mirror, or an artifact of the same owner."""
    theirs, ours = segments_of(text_at(source.data, "spec", "url")), [segments_of(url) for url in our_urls if url]
    if source.kind == "GitRepository":
        return any(theirs[-1] == each[-1] for each in ours)
    # A private registry is likely the team's own, although its paths name no owner.
    is_private = has_credentials(source.data["spec"])
    return not ours or is_private or any({each[0], each[-1]} & set(theirs) for each in ours)
