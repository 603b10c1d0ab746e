"""Reads the settings that an organisation gives all its repositories. Any mistake in them means no verdict."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bot.core.errors import PrefluxError
from bot.core.message import Message
from bot.core.settings.model import HouseRules, Organisation, Settings, Stated
from bot.core.settings.read import ORGANISATION_FILES, links_among, may_hold_policies, policy_files_at, read_settings
from bot.core.source.text import Span
from bot.core.source.tree import Blob, File, Tree


def organisation_in(tree: Tree, *, is_hidden: bool = False) -> Organisation | None:
    """`tree` is that of the repository `.github`."""
    if not (names := [name for name in ORGANISATION_FILES if name in tree.files or name in tree.links]):
        return None
    if names[1:] or names[0] in tree.links:
        raise refusal(f"{names[0]} is a link" if not names[1:] else f"both {' and '.join(names)} exist", is_hidden)
    found = _read(tree.files[names[0]], partial(policy_files_at, tree, ".github"), is_hidden)
    if links := links_among(tree, ".github", found.settings.policies):
        raise refusal(f"{links[0][1]} is a link", is_hidden)
    return found


def organisation_at(path: Path, *, is_hidden: bool = False) -> Organisation:
    """From this machine. It reads only the file, and what that names."""

    def files_at(written: str) -> list[File]:
        if (place := path.parent / written).is_dir():
            return [file_at(it) for it in sorted(place.rglob("*")) if may_hold_policies(it.name) and it.is_file()]
        return [file_at(place)] if place.is_file() else []

    def file_at(place: Path) -> File:
        return File(Path(os.path.normpath(place)).as_posix(), Blob.of(place.read_bytes()))

    try:
        return _read(file_at(path), files_at, is_hidden)
    except OSError as error:
        raise refusal(f"{error.filename}: {error.strerror}", is_hidden) from None


def refusal(reason: str, is_hidden: bool) -> PrefluxError:
    if is_hidden:
        reason = "they are private, so the reason is not shown; tell whoever maintains them"
    return PrefluxError(f"the organisation's settings cannot be used: {reason}")


def mistake_at(span: Span, files: Sequence[File], message: Message) -> str:
    text = next(each.text for each in files if each.path == span.path)
    return f"{span.path}:{text.line_of(span.start)}: {message}"


def _read(file: File, files_at: Callable[[str], list[File]], is_hidden: bool) -> Organisation:
    settings, problems = read_settings(file, files_at, is_of_organisation=True)
    if problems:
        raise refusal(mistake_at(problems[0].span, [file], problems[0].message), is_hidden)
    house = HouseRules(settings.house.files, is_of_organisation=True, is_hidden=is_hidden)
    settings = replace(settings, house=house)
    return Organisation(file, _without_what_shows(settings) if is_hidden else settings, is_hidden)


def _without_what_shows(settings: Settings) -> Settings:
    """A report would quote a variable's value, a version or a schema."""

    def plain(stated: Stated) -> Stated:
        return Stated(variables=dict.fromkeys(stated.variables), external=stated.external)

    clusters = {name: plain(each) for name, each in settings.clusters.items()}
    return replace(settings, everywhere=plain(settings.everywhere), clusters=clusters, schemas=())
