"""The values that the objects of some clusters got from Secrets. A message about one object may quote another's."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from bot.core.analysis.redaction.comparison import pieces_of
from bot.core.analysis.redaction.fields import Hidden, hidden_fields, is_meant_as_secret
from bot.core.analysis.redaction.flow import Flow
from bot.core.analysis.redaction.search import SHORTEST_VALUE, IsPublic, Mask, SecretMatcher, alone, anywhere, uncommon
from bot.core.flux.fleet import Cluster
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object

_NAMING = (("metadata", "name"), ("metadata", "namespace"))


class Filled:
    def __init__(self, clusters: Sequence[Cluster], flow: Flow, is_public: IsPublic) -> None:
        self._clusters, self._flow, self._is_public = clusters, flow, is_public

    @cached_property
    def _filled(self) -> dict[Object, tuple[Hidden, ...]]:
        """The objects that got something from a Secret."""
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
        return anywhere(uncommon(pieces_of(self._outside_secrets)), self._is_public)

    @cached_property
    def whole_values(self) -> SecretMatcher:
        found = [each for each in self._outside_secrets if "\n" not in each.text]
        maskable = (each for each in found if len(each.text) >= SHORTEST_VALUE and each.text not in ("true", "false"))
        return alone({each.text: each.shown for each in maskable} | self._shown_names)

    @cached_property
    def names(self) -> Mask:
        return alone(self._shown_names)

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
                found += tuple(hidden_fields(rendered))
            if found and (shown := {each.text: each.shown for each in found if each.field in _NAMING}):
                names |= shown
                space = shown.get(rendered.namespace, rendered.namespace)
                for name in (rendered.name, rendered.stable_name):
                    names[name] = masked = shown.get(rendered.name, name)
                    names[f"{rendered.namespace}/{name}"] = f"{space}/{masked}"
                    names[f"{rendered.kind}/{rendered.namespace}/{name}"] = f"{rendered.kind}/{space}/{masked}"
                    names[f"{rendered.kind}/{name}"] = f"{rendered.kind}/{masked}"
        return {name: masked for name, masked in names.items() if name != masked}
