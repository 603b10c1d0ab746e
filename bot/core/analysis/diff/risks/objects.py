"""Risks that show in a field or two of one object: a clear Secret, a suspension, a version that can move by itself."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.analysis.diff import versions
from bot.core.analysis.diff.differences import comparable
from bot.core.analysis.diff.risks.compared import Compared
from bot.core.analysis.redaction.fields import credentials, is_secret
from bot.core.analysis.redaction.heuristics import is_distinctive, names_credential
from bot.core.flux.artifact.source_spec import followed_ref
from bot.core.flux.helm.release import ChartObject, Release, inline_source, is_helm_release
from bot.core.flux.objects import FLUX_SOURCES, Object, shown
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import is_flux_group
from bot.core.model.pods import POD_TEMPLATES
from bot.core.model.pruning import is_paused
from bot.core.remote.versions import parse_constraint, parse_full_version
from bot.core.source.values import Field, dotted, mapping_at

_PUBLIC_KEYS = (".crt", ".pub", "known_hosts")
_MOVING_TAGS = frozenset(["latest", "main", "master", "stable", "edge", "nightly", "dev", "develop", "rolling"])
_MOST_NAMES = 3


def clear_secrets(compared: Compared) -> Iterator[Message]:
    for old, new in compared.applied:
        if is_secret(new) and (keys := _clear_keys(new) - _clear_keys(old or compared.forerunner(new))):
            names = sorted(compared.secrets.redactor(new).key(("data", key)) for key in keys)
            where = msg("the chart or its values") if isinstance(new, ChartObject) else msg("Git")
            yield msg("{} has {} unencrypted in {}", compared.title(new), listing(names, _MOST_NAMES), where)
        elif is_helm_release(new) and (fields := _clear_values(new) - _clear_values(old)):
            names = sorted(compared.secrets.redactor(new).text(dotted(each[2:])) for each in fields)
            yield msg("the values of {} have {} unencrypted", compared.title(new), listing(names, _MOST_NAMES))


def _clear_keys(secret: Object | None) -> set[str]:
    """Charts also keep plain settings in Secrets, so of theirs only what is named like a credential counts."""
    held = mapping_at(comparable(secret), "data") if secret else {}
    texts = {key: value for key, value in held.items() if isinstance(value, str) and value.strip()}
    keys = {key for key, text in texts.items() if "ENC[" not in text and not text.startswith("${")}
    if isinstance(secret, ChartObject):
        return set() if secret.in_doubt or secret.asks_cluster else set(filter(names_credential, keys))
    return {key for key in keys if not key.endswith(_PUBLIC_KEYS)}


def _clear_values(release: Object | None) -> set[Field]:
    found = credentials(release) if release else ()
    return {each.field for each in found if is_distinctive(str(each.field[-1]), each.text)}


def suspensions(compared: Compared) -> Iterator[Message]:
    for old, new in compared.applied:
        if not (is_flux_group(new.group) or (old and new.kind == "CronJob")):
            continue
        if is_paused(new) and not (old and is_paused(old)):
            yield msg("{} is suspended, and will do nothing until it is resumed", compared.title(new))
        elif old and is_paused(old) and not is_paused(new) and new.kind != "CronJob":
            yield msg("{} is resumed, and catches up with all that changed meanwhile", compared.title(new))
    for earlier, release in compared.releases:
        if earlier and is_paused(earlier.declaration) and is_paused(release.declaration):
            yield msg("{} stays suspended, so this change is not deployed yet", compared.title(release.declaration))
    owners = {new.owner.id: new.owner for _, new in compared.applied if new.owner.is_suspended}
    for name, owner in owners.items():
        if (earlier_owner := compared.change.before.owner_like(owner)) and earlier_owner.is_suspended:
            yield msg("Kustomization {} stays suspended, so this change is not deployed yet", name)


def unpinned(compared: Compared) -> Iterator[Message]:
    """What could already move in the base is not repeated."""
    for earlier, release in compared.releases:
        if (wanted := _range_of(release)) and not (earlier and _range_of(earlier)):
            mask = compared.secrets.redactor(release.declaration, release.wanted.holder).text
            yield msg(
                "{} will upgrade by itself to any chart version in {}",
                compared.title(release.declaration),
                mask(wanted),
            )
    for old, new in compared.applied:
        if (ref := _moving_ref(new, is_added=not old)) and not (old and _moving_ref(old, is_added=False)):
            yield msg(
                "{} follows {}, which can change with no commit here",
                compared.title(new),
                compared.secrets.redactor(new).text(ref),
            )
        images = _moving_images(new, compared)
        if added := images and images - _moving_images(old or compared.forerunner(new), compared):
            yield msg(
                "{} uses {}, which can change with no commit here",
                compared.title(new),
                listing(sorted(added), _MOST_NAMES),
            )


def _range_of(release: Release) -> str:
    if release.wanted.reference.kind != "HelmRepository":
        return ""
    written = release.wanted.version or "*"
    return written if _is_range(written) else ""


def _is_range(text: str) -> bool:
    is_exact = parse_full_version(text.lstrip("= ")) is not None
    return not is_exact and parse_constraint(text) is not None


def _moving_ref(rendered: Object, *, is_added: bool) -> str:
    """It is usual for a new GitRepository to follow a branch."""
    source = inline_source(rendered) if is_helm_release(rendered) else rendered
    if not source or source.group != FLUX_SOURCES or source.kind not in ("GitRepository", "OCIRepository"):
        return ""
    if any(shown(source.data, "spec", "ref", key).startswith("${") for key in mapping_at(source.data, "spec", "ref")):
        return ""
    default = ("branch", "master") if source.kind == "GitRepository" else ("tag", "latest")
    form, value = followed_ref(source.data.get("spec")) or default
    is_moving = {"semver": _is_range(value), "tag": value in _MOVING_TAGS, "branch": not is_added}.get(form)
    return f"{form}: {value}" if is_moving else ""


def _moving_images(rendered: Object | None, compared: Compared) -> set[str]:
    if rendered is None or rendered.kind == "CustomResourceDefinition":
        return set()

    def moving(spec: object) -> set[str]:
        found = versions.by_repository(spec, is_pod=(rendered.group, rendered.kind) in POD_TEMPLATES)
        return {f"{name}:{tag}" for name, tags in found.items() for tag in tags & _MOVING_TAGS if name[-1] not in "}*"}

    return moving(compared.masked(rendered, "spec")) if moving(rendered.data.get("spec")) else set()
