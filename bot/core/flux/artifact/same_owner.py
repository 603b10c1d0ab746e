"""When what preflux sees of another source may not be what the cluster will see."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.flux.artifact.addresses import segments_of
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.source.values import Data, text_at

_CREDENTIALS = ("secretRef", "serviceAccountName", "certSecretRef", "proxySecretRef")


def has_credentials(spec: Data) -> bool:
    """Then the cluster may be shown more of the source than preflux is."""
    return any(spec.get(key) for key in _CREDENTIALS) or spec.get("provider") not in (None, "", "generic")


def may_be_published_by_merge(source: Object, our_urls: Sequence[str]) -> bool:
    """Whether a merge here may publish to it: it may be a mirror, or an artifact of the same owner."""
    theirs, ours = segments_of(text_at(source.data, "spec", "url")), [segments_of(url) for url in our_urls if url]
    if source.kind == "GitRepository":
        return any(theirs[-1] == each[-1] for each in ours)
    # A registry of one's own needs no owner in its paths, and asks for credentials.
    is_private = has_credentials(source.data["spec"])
    return not ours or is_private or any({each[0], each[-1]} & set(theirs) for each in ours)


def doubt_of_absence(source: Object, our_urls: Sequence[str]) -> Message | None:
    """Why the cluster may find a revision that preflux did not."""
    if source.data["spec"].get("suspend") is True:
        return msg("the source is suspended; this will fail once it is resumed")
    if has_credentials(source.data["spec"]):
        return msg("the cluster's credentials may show more")
    return msg("it may be published once this is merged") if may_be_published_by_merge(source, our_urls) else None
