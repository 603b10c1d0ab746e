"""One cluster's ResourceSets. Each waits for its providers, which any Kustomization may render."""

from __future__ import annotations

from concurrent.futures import Executor
from itertools import filterfalse

from bot.core.flux.objects import Object, Reference
from bot.core.flux.resource_sets.engine import Engine
from bot.core.flux.resource_sets.expansion import Expansion, expand
from bot.core.flux.resource_sets.inputs import PROVIDER, is_waiting
from bot.core.flux.resource_sets.member import OPERATOR
from bot.core.message import msg
from bot.core.tools.runner import Runner


class Operator:
    def __init__(self, runner: Runner, pool: Executor) -> None:
        self._engine, self._pool = Engine(runner), pool
        self._providers: dict[Reference, Object] = {}
        self._waiting: list[Object] = []

    def learn(self, rendered: Object) -> None:
        if (rendered.group, rendered.kind) == (OPERATOR, "ResourceSet"):
            self._waiting.append(rendered)
        elif (rendered.group, rendered.kind) == (OPERATOR, PROVIDER) and rendered.is_local:
            self._providers[rendered.reference] = rendered

    def expand_those_ready(self, *, last_chance: bool) -> list[tuple[Object, Expansion]]:
        ready = [each for each in self._waiting if last_chance or not is_waiting(each, self._providers)]
        self._waiting = list(filterfalse(set(ready).__contains__, self._waiting))
        return list(zip(ready, self._pool.map(self._expanded, ready), strict=True))

    def _expanded(self, resource_set: Object) -> Expansion:
        if not resource_set.is_local:
            return Expansion(obstacle=msg("it is applied to another cluster, whose providers are not known"))
        if resource_set.in_doubt or not resource_set.is_applied:
            return Expansion(obstacle=msg("the cluster may hold it in another form"))
        return expand(resource_set, self._providers, self._engine)
