"""The values to search for in a report: those of Secrets, and what other objects got from them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from bot.core.analysis.redaction import fields, masks
from bot.core.analysis.redaction.comparison import pieces_of
from bot.core.analysis.redaction.fields import Hidden, is_meant_as_secret, text_of
from bot.core.analysis.redaction.files import Files
from bot.core.analysis.redaction.flow import Flow
from bot.core.analysis.redaction.heuristics import is_distinctive, may_name_credential
from bot.core.analysis.redaction.lines import hidden_entries
from bot.core.analysis.redaction.masks import BASE64, PLAIN_WORDS, SHORTEST_VALUE, Mask, Needles, SecretMatcher
from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import Object
from bot.core.flux.resource_sets.member import SetMember
from bot.core.flux.variables.envsubst import uses_in
from bot.core.source.text import Text
from bot.core.source.values import Unknown, leaves, value_at

_NAMING = (("metadata", "name"), ("metadata", "namespace"))


class SecretValues:
    """Of the clusters of all fleets, so that a value of the base stays hidden in the head, and the reverse."""

    def __init__(self, clusters: Sequence[Cluster], files: Files, flow: Flow) -> None:
        self._clusters, self._files, self._flow = clusters, files, flow

    @cached_property
    def distinctive(self) -> set[str]:
        """Those that never occur by chance. A word in the name of an object, such as `postgres`, is left out."""
        # Equal objects of several clusters share their data, so one of them is enough.
        objects = {id(each.data): each for cluster in self._clusters for each in cluster.objects_with_charts()}.values()
        entries = {(each.key, each.value) for each in self._files.all_entries()}
        entries.update(*(_entries_of(each) for each in objects if is_meant_as_secret(each.data)))
        # A plain word among a chart's values may just as well be a name, so its copies are not masked.
        entries.update(each for given in self.given.values() for each in given if not PLAIN_WORDS.fullmatch(each[1]))
        entries |= {(key, plain) for key, value in entries if (plain := masks.decoded(value)).strip().isprintable()}
        values = {part for key, value in entries for part in _distinctive_parts(key, value)}
        if words := [value for value in values if value.replace("-", "").isalpha()]:
            names = "\n".join({f"{each.namespace}\n{each.name}" for each in objects})
            values.difference_update(Needles(words).found_in(names))
        return values | set(map(masks.encoded, values))

    @cached_property
    def given(self) -> dict[Object, set[tuple[str, str]]]:
        """For an object with a chart's values, variables or inputs: those of them that end up in Secrets, by key."""
        given: dict[Object, set[tuple[str, str]]] = defaultdict(set)
        known: dict[int, set[tuple[str, str]]] = {}
        for release in (each for cluster in self._clusters for each in cluster.releases):
            # With no objects, only its declaration matters, whose data equal releases share.
            if (shared := id(release if release.objects else release.declaration.data)) not in known:
                known[shared] = set(_put_in_secrets(release))
            if entries := known[shared]:
                for holder in (release.declaration, *(each.holder for each in release.values.layers)):
                    given[holder] |= entries
        for secret in (each for cluster in self._clusters for each in cluster.objects if each.kind == "Secret"):
            held = {text_of(value) for key, value in fields.contents(secret).items() if may_name_credential(key)}
            for holder, key, value in _taken_by(secret) if held else ():
                if value in held or (is_distinctive(key, value) and any(value in each for each in held)):
                    given[holder].add((key, value))
        return dict(given)

    @cached_property
    def _filled(self) -> dict[Object, tuple[Hidden, ...]]:
        """The objects that got something from a Secret. A message about one object may quote a value of another."""
        every = (each for cluster in self._clusters for each in cluster.releases)
        releases = filter(self._flow.takes_from_secrets, every)
        objects = [each for cluster in self._clusters for each in cluster.objects if self._flow.may_reach(each)]
        objects += [each for release in releases for each in release.objects or ()]
        return {each: found for each in objects if (found := self._flow.into(each))}

    @cached_property
    def _outside_secrets(self) -> list[Hidden]:
        return [each for it, found in self._filled.items() if not is_meant_as_secret(it.data) for each in found]

    @cached_property
    def rare_pieces(self) -> SecretMatcher:
        return masks.rare(pieces_of(self._outside_secrets), self._files.is_public)

    @cached_property
    def whole_values(self) -> SecretMatcher:
        found = [each for each in self._outside_secrets if "\n" not in each.text]
        maskable = (each for each in found if len(each.text) >= SHORTEST_VALUE and each.text not in ("true", "false"))
        return masks.alone({each.text: each.shown for each in maskable} | self._shown_names)

    @cached_property
    def names(self) -> Mask:
        return masks.alone(self._shown_names)

    @cached_property
    def _shown_names(self) -> dict[str, str]:
        """In each form in which a report names an object."""
        names: dict[str, str] = {}
        for rendered in (each for cluster in self._clusters for each in cluster.objects_with_charts()):
            found = self._filled.get(rendered, ())
            if isinstance(rendered, ChartObject) and is_meant_as_secret(rendered.data):
                found = self._flow.into(rendered)
            # After a lost key, the values below a Secret's name are read as more words of it.
            if " " in rendered.name + rendered.namespace and is_meant_as_secret(rendered.data):
                found += tuple(fields.hidden_fields(rendered))
            if found and (shown := {each.text: each.shown for each in found if each.field in _NAMING}):
                names |= shown
                space = shown.get(rendered.namespace, rendered.namespace)
                for name in (rendered.name, rendered.stable_name):
                    names[name] = masked = shown.get(rendered.name, name)
                    names[f"{rendered.namespace}/{name}"] = f"{space}/{masked}"
                    names[f"{rendered.kind}/{rendered.namespace}/{name}"] = f"{rendered.kind}/{space}/{masked}"
                    names[f"{rendered.kind}/{name}"] = f"{rendered.kind}/{masked}"
        return {name: masked for name, masked in names.items() if name != masked}


def _taken_by(secret: Object) -> Iterator[tuple[Object, str, str]]:
    """The variables that it uses, or the inputs that it is made with, each with the object that sets it."""
    if isinstance(secret, SetMember):
        places = list(secret.inputs.written.values())
    else:
        owner = secret.owner
        used = filter(None, (owner.variables.get(use.name) for use in uses_in(secret.printed.text)))
        holders = ((each.holder or owner.declaration, each.field) for each in used)
        places = [(holder, field) for holder, field in holders if isinstance(holder, Object)]
    for holder, field in places:
        if field and type(value := value_at(holder.data, *field)) in (str, int, float):
            yield holder, str(field[-1]), text_of(value)


def _entries_of(secret: Object) -> Iterator[tuple[str, str]]:
    for field, value in leaves(secret.data):
        if fields.is_beside_identity(field) and field[0] != "sops" and not isinstance(value, Unknown):
            text = text_of(value)
            yield str(field[-1]), (masks.decoded(text) or text) if field[0] == "data" else text


def _distinctive_parts(key: str, value: str) -> Iterator[str]:
    """A value may be a whole file, of which only some entries are worth hiding."""
    if "\n" in value.strip() or value.startswith("{"):
        entries = hidden_entries(Text(value), is_wholly_secret=True)
        yield from (each.value for each in entries if is_distinctive(each.key, each.value))
    elif is_distinctive(key, value.strip()):
        yield value.strip()


def _put_in_secrets(release: Release) -> Iterator[tuple[str, str]]:
    """A word that is only a part of an entry may be there for another reason, so it does not count."""
    yield from ((str(each.field[-1]), each.text) for each in fields.credentials(release.declaration))
    secrets = [each for each in release.objects or () if is_meant_as_secret(each.data)]
    entries = {text_of(value).strip() for each in secrets for value in fields.contents(each).values()}
    held = "\n".join(entries)
    held += "\n".join(map(masks.decoded, BASE64.findall(held)))
    names = {word for each in release.objects or () for word in (each.namespace, *re.split(r"[-.]", each.name))}
    for field, value in fields.scalars([each.data for each in release.values.layers]) if held else ():
        key, text = str(field[-1]), value.strip()
        forms = {text, masks.decoded(text).strip()} - {""}
        is_whole = len(text) >= SHORTEST_VALUE and not forms.isdisjoint(entries) and text not in names
        if is_whole or (is_distinctive(key, text) and any(form in held for form in forms)):
            yield key, text
