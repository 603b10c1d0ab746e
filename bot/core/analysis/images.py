"""Asks the registries about the images that a change brings, and runs the rules on their answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, zip_longest

from msgspec.structs import replace

from bot.core.analysis.folding import folded
from bot.core.analysis.redaction.files import Files
from bot.core.analysis.redaction.flow import Flow
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.kube.image_name import ImageName
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import cluster_changes
from bot.core.model.images import ImageUse, Pull, images_by_name, is_root, new_pulls
from bot.core.model.side import Side
from bot.core.remote.limits import REQUESTS_AT_ONCE
from bot.core.remote.remote import Remote
from bot.core.remote.results import AbsentImage, Image, Unavailable
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.images import missing_image
from bot.core.rules.images.pulls import span_of_pull
from bot.core.rules.registry import RULES
from bot.core.source.text import Span
from bot.core.source.values import is_within, text_at

MOST_IMAGES = 200
_USUAL_ARCHITECTURES = {"amd64", "arm64"}


def check_images(head: Fleet, base: Fleet, remote: Remote, urls: Sequence[str]) -> list[Finding]:
    """`urls` are the repository's own."""
    pulls = [pull for change in cluster_changes(head, base).values() for pull in new_pulls(change)]
    if not pulls:
        return []
    if remote.is_offline:
        count = len({each.use.text for each in pulls})
        images = msg("1 new image exists") if count == 1 else msg("{} new images exist", count)
        reason = msg("preflux is offline")
        return [_unchecked(pulls, msg("it is not known whether {}, since {}", images, reason), reason)]
    asked, unasked = _sorted_out(pulls, head, base)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        answered = list(pool.map(lambda each: _answered(each, remote), asked))
    found = []
    for name, alike in grouped(answered, lambda each: each.change.after.cluster.name).items():
        cluster = alike[0].change.after.cluster
        ours = _our_urls(cluster, urls)
        # A base that could not be analysed has no cluster, and may have named any image.
        unseen = msg("the base shows no cluster") if not base.summaries and base.tree.is_directory(name) else None
        judged = [replace(each, our_urls=ours, unseen_because=each.unseen_because or unseen) for each in alike]
        found += folded([finding for rule in RULES for finding in rule.run("image", judged)], cluster)
    return [*found, *unasked, *_unanswered(answered)]


def _sorted_out(pulls: list[Pull], head: Fleet, base: Fleet) -> tuple[list[Pull], list[Finding]]:
    """Those that may be asked about, and a word on the rest. No name that a Secret went into is sent."""
    releases = {each.declaration: each for fleet in (head, base) for it in fleet.affected for each in it.releases}
    flow = Flow(releases, Files([head, base]))

    def why_not(use: ImageUse) -> Message | None:
        if use.name is None:
            return msg("its name is not known")
        hidden = flow.into(use.holder) if flow.may_reach(use.holder) else ()
        return msg("its name comes from a Secret") if any(is_within(use.field, each.field) for each in hidden) else None

    by_reason = grouped(pulls, lambda each: why_not(each.use))
    by_name = list(grouped(by_reason.pop(None, []), lambda each: each.use.name).values())
    unasked = []
    for reason in filter(None, by_reason):
        titles = listing(dict.fromkeys(each.use.holder.title for each in by_reason[reason]))
        words = msg("an image of {} was not looked up, since {}", titles, reason)
        unasked.append(_unchecked(by_reason[reason], words, reason))
    if rest := by_name[MOST_IMAGES:]:
        reason = msg("the change brings more than {} images", MOST_IMAGES)
        unasked.append(_unchecked([*chain(*rest)], msg("{}, and {} were not looked up", reason, len(rest)), reason))
    # Each image comes once before any comes again, so that the threads do not all wait for one answer.
    asked = filter(None, chain.from_iterable(zip_longest(*by_name[:MOST_IMAGES])))
    return [replace(each, earlier=None) if each.earlier and why_not(each.earlier) else each for each in asked], unasked


class _UnreadError(Exception):
    """It holds the `Unavailable`."""


def _answered(pull: Pull, remote: Remote) -> Pull:
    """Docker Hub counts each manifest that is read as a pull, so one is read only if it can bring a finding."""
    name, use = pull.name, pull.use
    pull = replace(pull, found=(found := remote.image(name.repository, name.version)))
    if isinstance(found, AbsentImage):
        tagged = remote.image(name.repository, name.tag) if name.tag and name.digest else None
        digest = tagged.digest if isinstance(tagged, Image) else ""
        return replace(pull, found_earlier=_look_up(pull.earlier, remote), digest_of_tag=digest)
    is_replaced = pull.earlier is not None and pull.earlier.name != name
    if (
        isinstance(found, Unavailable)
        or use.pod is None
        or not (is_replaced or use.architectures or use.relies_on_user)
    ):
        return pull
    try:
        wanted, platforms = _wanted_platforms(use, pull.change.after), _platforms(use, remote)
        pull = replace(pull, platforms=tuple(sorted(platforms)))
        if use.relies_on_user:
            pull = replace(pull, users=_users(use, wanted, remote))
        if pull.users and is_root(pull.users[0]) and (old := pull.earlier) and old.relies_on_user:
            pull = replace(pull, earlier_users=None)  # and so it stays, if the next line fails
            pull = replace(pull, earlier_users=_users(old, wanted, remote) or None)
        if pull.earlier and platforms and (lacking := [each for each in wanted if each not in platforms]):
            earlier = _platforms(pull.earlier, remote)
            pull = replace(pull, lost_platforms=tuple(each for each in lacking if each in earlier))
    except _UnreadError as error:
        return replace(pull, unread=error.args[0])
    return pull


def _look_up(use: ImageUse | None, remote: Remote) -> Image | AbsentImage | Unavailable | None:
    name = use.name if use and use.is_pulled else None
    return remote.image(name.repository, name.version) if isinstance(name, ImageName) else None


def _platforms(use: ImageUse, remote: Remote) -> dict[str, str]:
    found, name = _look_up(use, remote), use.name
    if isinstance(found, Image) and isinstance(name, ImageName):
        if isinstance(platforms := remote.image_platforms(name.repository, found.digest), Unavailable):
            raise _UnreadError(platforms)
        return platforms
    if isinstance(found, Unavailable):
        raise _UnreadError(found)
    return {}


def _users(use: ImageUse, wanted: list[str], remote: Remote) -> tuple[str, ...]:
    users: list[str] = []
    name, platforms = use.name, _platforms(use, remote)
    for digest in filter(None, map(platforms.get, wanted)):
        if isinstance(name, ImageName) and all(map(is_root, users)):
            if isinstance(user := remote.image_user(name.repository, digest), Unavailable):
                raise _UnreadError(user)
            users.append(user)
    return tuple(users)


def _wanted_platforms(use: ImageUse, side: Side) -> list[str]:
    """Charts often allow every architecture that they were ever built for, which says nothing about the nodes."""
    known, bound = _architectures_of_nodes(side), use.architectures
    return [f"{use.system}/{each}" for each in sorted(known & bound or bound or known)]


@once_for_each
def _architectures_of_nodes(side: Side) -> set[str]:
    """A rare one counts only if some pod of the cluster is bound to it alone."""
    bound = (use.architectures for uses in images_by_name(side).values() for use in uses)
    return _USUAL_ARCHITECTURES.union(*(each for each in bound if len(each) == 1))


def _our_urls(cluster: Cluster, urls: Sequence[str]) -> tuple[str, ...]:
    root = cluster.root
    specs = [root.source_spec, *(each.data.get("spec") for each in cluster.objects if each.reference == root.source)]
    return tuple(filter(None, (*urls, *(text_at(each, "url") for each in specs))))


def _unanswered(pulls: list[Pull]) -> Iterator[Finding]:
    """One for each reason, since a registry that is down gives the same for all its images."""

    def lack(pull: Pull) -> tuple[Message, Message] | None:
        if isinstance(pull.found, Unavailable):
            return msg(""), pull.found.reason
        return (msg(" for platforms and user"), pull.unread.reason) if pull.unread else None

    for words, alike in grouped(pulls, lack).items():
        if words:
            names = sorted({each.use.text for each in alike})
            noun, verb = (msg("images"), msg("were")) if names[1:] else (msg("image"), msg("was"))
            yield _unchecked(alike, msg("the {} {} {} not checked{}: {}", noun, listing(names), verb, *words), words[1])


def _unchecked(pulls: Sequence[Pull], words: Message, reason: Message) -> Finding:
    """It names no object, since the objects themselves were checked and count so in the title."""

    def part(pull: Pull) -> Finding:
        use, holder = pull.use, pull.use.holder
        message = msg("the image of {} was not checked: {}", use.title, reason)
        place = partial(span_of_pull, pull)
        return Finding(Consequence.UNCHECKED, message, place, holder.owner, holder.id, use.key, group_key=use.text)

    found = Finding(Consequence.UNCHECKED, words, Span(min(source_file_of(each.use.holder) for each in pulls)))
    return replace(found, field=str(words), parts=tuple(map(part, pulls)), rule=missing_image.RULE.name, hook="image")
