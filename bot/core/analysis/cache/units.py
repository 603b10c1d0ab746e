"""Renders and validates a Kustomization or a release once for each set of inputs, in whichever cluster and tree."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import astuple, replace

from bot.core.analysis.cache.builds import BuildCache
from bot.core.disk_cache import code_fingerprint, from_json
from bot.core.flux.build.layers import BUILD_FIELDS
from bot.core.flux.build.result import Built, Printed
from bot.core.flux.fleet import Cluster, RefusedObject, Stage
from bot.core.flux.helm.chart.prepared import Chart
from bot.core.flux.helm.controller import Helm
from bot.core.flux.helm.idle_values import IdleValues
from bot.core.flux.helm.release import UnusedValue
from bot.core.flux.helm.rendering.install import Install, InstallResult, Rendered
from bot.core.flux.helm.rendering.target_cluster import ApisAsked
from bot.core.flux.objects import Kustomization, MadeObject, Object
from bot.core.flux.toolchain import Toolchain
from bot.core.flux.variables.post_build import POST_BUILD_FIELDS, post_build
from bot.core.memo import Answers, digest_of, digest_of_text, grouped, once_for_each
from bot.core.message import Message
from bot.core.model.admission import admission_of, own_inputs
from bot.core.model.violations import validator_of
from bot.core.rules.admission.support.house_judge import units_of
from bot.core.rules.admission.support.house_policies import house_of
from bot.core.settings.model import HouseRules
from bot.core.source.tree import Tree
from bot.core.source.values import Data, Field, Unknown, is_same
from bot.core.tools.programs import HELM, KUSTOMIZE, executable

_VARIABLE = re.compile(r"\$\{\W*(\w+)")

_Json = TypeVar("_Json")
_Row = tuple[int, str, bool, tuple[Any, ...] | None]
"""An object's position, its encoded data unless that is as printed, whether it is in doubt, and why it is refused."""
_Remarks = tuple[tuple[UnusedValue, ...], Message | None, bool]
_UNKNOWN = "\0unknown"


class CachingToolchain(Toolchain):
    """Each step gets only the inputs that its key covers, so the key cannot fall behind the code."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.helm = CachingHelm(self.runner, self.kustomize, self.remote, self.store)
        self._builds = BuildCache(self.store, is_offline=self.remote.is_offline)
        self._once = Answers().once
        self._decoded = cache(lambda data: _decode(data.encode()))  # so that equal objects share their data
        self._keys: WeakKeyDictionary[Kustomization, str] = WeakKeyDictionary()

    def build(self, artifact: Tree, directory: str, spec: Data, our_urls: Sequence[str] | None = None) -> Built:
        spec = {name: spec[name] for name in BUILD_FIELDS if name in spec}
        build = partial(super().build, directory=directory, spec=spec, our_urls=our_urls)
        return self._builds.get(repr((directory, spec, our_urls)), artifact, build)

    def post_build(self, owner: Kustomization) -> list[Object | RefusedObject]:
        assert owner.built
        printed, results = owner.built.printed, list[Object | RefusedObject]()
        for position, data, in_doubt, refusal in self._rows_of(owner):
            rendered = Object(self._decoded(data) if data else printed[position].data, owner, position, in_doubt)
            if refusal:
                field, stage, message, certain = refusal
                results.append(RefusedObject(rendered, tuple(field), Stage[stage], message, certain))
            else:
                results.append(rendered)
        return results

    def validate(self, cluster: Cluster) -> None:
        """Keeps only which objects have a violation. Those few are validated again, so that rules get the details."""
        validator = validator_of(cluster)

        def invalid(objects: list[Object]) -> list[int]:
            return [at for at, each in enumerate(objects) if validator.violations(each)]

        applied = (each for each in cluster.objects_with_charts() if each.is_applied and not each.in_doubt)
        for unit, objects in grouped(applied, lambda it: it.maker if isinstance(it, MadeObject) else it.owner).items():
            data = self._keys[unit] if isinstance(unit, Kustomization) else [each.data for each in objects]
            key = f"invalid/{digest_of(data, list(map(validator.digest, objects)))}"
            positions = set(self._kept(key, partial(invalid, objects)))
            validator.mark_valid(each for at, each in enumerate(objects) if at not in positions)

    def compile(self, rules: HouseRules) -> None:
        """Keeps only whether they have a mistake."""
        if rules.files and not self._kept(f"house/{rules.digest}", lambda: bool(house_of(rules).mistakes)):
            house_of(rules).mark_sound()

    def judge(self, cluster: Cluster, rules: HouseRules) -> None:
        """Keeps only which policies object to which objects. Those few are judged again."""
        house, units, validator = house_of(rules), units_of(cluster), validator_of(cluster)
        around = digest_of(rules.digest, admission_of(cluster).shared_inputs())
        for unit, objects in units.objects.items():
            data = self._keys[unit] if isinstance(unit, Kustomization) else [unit.data, *(it.data for it in objects)]
            each_own = [(it.position, validator.digest(it), own_inputs(it)) for it in objects]
            key = f"suspects/{digest_of(around, data, each_own)}"
            units.narrow(house, unit, self._kept(key, partial(units.suspects, house, unit)))

    def _kept(self, key: str, work: Callable[[], _Json]) -> _Json:
        return self._once(key, lambda: cast(_Json, self.store.get_or_compute(key, work)))

    def _rows_of(self, owner: Kustomization) -> list[_Row]:
        assert owner.built
        built = owner.built
        output, names = self._once(built.key, partial(_digest_and_variables_of, built))
        spec = {name: owner.spec[name] for name in POST_BUILD_FIELDS if name in owner.spec}
        used = {name: owner.variables[name] for name in sorted(names & owner.variables.keys())}
        flags = {name: getattr(owner, name) for name in ("is_assumed", "substitutes", "has_unseen_variables")}
        key = f"objects/{digest_of(output, spec, flags, [(name, each.value) for name, each in used.items()])}"
        self._keys[owner] = key
        bare = Kustomization("", "", "", spec, None, built=built, variables=used, **flags)
        return self._kept(key, lambda: list(map(_row_of, post_build(bare))))


def _digest_and_variables_of(built: Built) -> tuple[str, set[str]]:
    texts = list(map(_digest_and_variables, built.printed))
    return digest_of([digest for digest, _ in texts], sorted(built.doubted)), {it for _, its in texts for it in its}


@once_for_each
def _digest_and_variables(printed: Printed) -> tuple[str, list[str]]:
    return digest_of_text(printed.text), _VARIABLE.findall(printed.text)


def _row_of(result: Object | RefusedObject) -> _Row:
    rendered = result if isinstance(result, Object) else result.object
    refusal = None if isinstance(result, Object) else (result.field, result.stage.name, result.message, result.certain)
    data = "" if is_same(rendered.data, rendered.printed.data) else _encode(rendered.data).decode()
    return rendered.position, data, rendered.in_doubt, refusal


class CachingHelm(Helm):
    """A warm run reads no template and parses no YAML, unless a field is traced to a value for the first time."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._once = Answers().once

    def apis_asked_for(self, chart: Chart) -> ApisAsked:
        key, ask = f"apis/{chart.digest}", partial(super().apis_asked_for, chart)
        asked = self._once(key, lambda: self._store.get_or_compute(key, ask))
        return asked if isinstance(asked, str) else tuple(asked)

    def outcome(self, install: Install) -> InstallResult:
        programs = executable(HELM, self._store), executable(KUSTOMIZE, self._store)
        key = f"release/{digest_of(install.key(), programs, code_fingerprint())}"
        return self._once(key, partial(self._kept_or_made, key, cache(partial(super().outcome, install))))

    def idle_values(self, install: Install, earlier: Install | None) -> IdleValues:
        key = f"idle/{digest_of(install.key(), earlier and earlier.key(), executable(HELM), code_fingerprint())}"
        search = partial(super().idle_values, install, earlier)

        def kept_or_found() -> IdleValues:
            if kept := self._store.get(key):
                return msgspec.convert(json.loads(kept), IdleValues)
            found = search()
            if not self._runner.was_cut_short:
                self._store.put(key, _encode(msgspec.to_builtins(found)))
            return found

        return self._once(key, kept_or_found)

    def _kept_or_made(self, key: str, render: Callable[[], InstallResult]) -> InstallResult:
        if kept := self._store.get(key):
            rows, crd_files, *rest = _decode(kept)
            unused, unseen_because, has_unknown_switch = msgspec.convert(rest, _Remarks)
            objects = None if rows is None else self._traceable(key, render, [Rendered(*row) for row in rows])
            return InstallResult(objects, tuple(crd_files), (), unused, unseen_because, has_unknown_switch)
        outcome = render()
        # A fault is rare and is traced anyway. A program that ran out of time may finish in the next run.
        if not outcome.faults and not self._runner.was_cut_short:
            rows = outcome.objects and [astuple(each)[:-1] for each in outcome.objects]  # all but `trace`
            remarks: _Remarks = outcome.unused, outcome.unseen_because, outcome.has_unknown_switch
            self._store.put(key, _encode((rows, outcome.crd_files, *msgspec.to_builtins(remarks))))
        return replace(outcome, objects=outcome.objects and self._traceable(key, render, outcome.objects))

    def _traceable(
        self, key: str, render: Callable[[], InstallResult], objects: Sequence[Rendered]
    ) -> tuple[Rendered, ...]:
        """A trace renders the chart several times, and an old finding needs it in every check. So it is kept too."""

        @cache
        def trace(position: int, field: Field) -> Field | None:
            if kept := self._store.get(its_key := f"trace/{digest_of(key, position, field)}"):
                return None if (steps := json.loads(kept)) is None else tuple(steps)
            rendered = render().objects
            cause = rendered[position].trace(field) if rendered else None
            if not self._runner.was_cut_short:
                self._store.put(its_key, _encode(cause))
            return cause

        return tuple(replace(each, trace=partial(trace, at)) for at, each in enumerate(objects))


def _encode(data: object) -> bytes:
    """As JSON, with a place for unknown values."""
    return json.dumps(data, default=lambda each: {_UNKNOWN: [each.reason, each.written]}).encode()


def _decode(kept: bytes) -> Any:
    return json.loads(kept, object_hook=_as_unknown) if b"u0000unknown" in kept else from_json(kept)


def _as_unknown(mapping: Data) -> Data | Unknown:
    return Unknown(*mapping[_UNKNOWN]) if _UNKNOWN in mapping else mapping
