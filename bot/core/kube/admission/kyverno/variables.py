"""The variables that a rule can read, their substitution in its text, and which fields of the object they came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from copy import copy
from functools import cache, partial
from typing import Any

from bot.core.kube.admission.kyverno.autogen import CONTROLLERS
from bot.core.kube.admission.kyverno.operators import holds
from bot.core.kube.admission.kyverno.queries import Interpreter, NoSuchKeyError
from bot.core.kube.admission.kyverno.values import as_text, every, known, known_list, some, wholly_known
from bot.core.kube.admission.policies import Objects, admission_request
from bot.core.kube.admission.request import Request
from bot.core.kube.cel.values import Budget, EvaluationError, NotRunError, TooCostlyError, unknown
from bot.core.kube.image_name import ImageName, parse_image
from bot.core.message import msg
from bot.core.source.values import Data, Field, Unknown, list_at, mapping_at, text_at, value_at

_VARIABLE = r"(?<!\\)\{\{((?:\{[^{}]*+\}|[^{}])*+)\}\}"
_OF_THE_USER = ("serviceAccountName", "serviceAccountNamespace")
_MOST_ROUNDS = 10
_BARE_LITERALS = ("true", "false", "null")
"""Without backticks JMESPath takes them for keys, so `a || false` is null if there is no `a`."""


class Trace:
    """The fields of the object that were read, in order."""

    def __init__(self, data: Data) -> None:
        self.read: list[tuple[Field, Any]] = []
        self.fields: dict[int, Field] = {id(data): ()}
        """Of the object's mappings and lists, by their identity."""
        self.images: dict[int, Field] = {}
        self.is_plain = True
        """Nothing was read that may hold a secret, unless the object does."""

    def field_of(self, value: Any) -> Field:
        return self.images.get(id(value)) or self.fields.get(id(value), ())

    def note(self, mapping: Any, key: str) -> None:
        if id(mapping) in self.images:
            self.read.append((self.images[id(mapping)], mapping.get(key)))
        elif id(mapping) in self.fields:
            self.read.append((field := (*self.fields[id(mapping)], key), value := mapping.get(key)))
            if isinstance(value, dict | list) and self.fields.get(id(value)) != field:
                self.fields[id(value)] = field
                for position, item in enumerate(list_at(value)):
                    if isinstance(item, dict):
                        self.fields[id(item)] = (*field, position)


class Context:
    """Each variable is worked out when it is first read, so one that needs the cluster does no harm until then."""

    def __init__(
        self, request: Request, data: Data, operation: str, old: Data | None, objects: Objects, budget: Budget
    ) -> None:
        self.data, self.operation, self.budget, self.trace = data, operation, budget, Trace(data)
        self._objects = objects
        asked = admission_request(request, operation) | {"oldObject": old, "object": data}
        asked |= {key: Unknown("", f"request.{key}") for key in ("roles", "clusterRoles")}
        self._names: dict[str, Callable[[], Any]] = {name: partial(Unknown, "", name) for name in _OF_THE_USER}
        self._names |= {"request": lambda: asked, "images": cache(partial(self._images, request.group, request.kind))}

    def with_values(self, values: Mapping[str, Any]) -> Context:
        return self._with({name: partial(known, value) for name, value in values.items()})

    def with_entries(self, entries: list[Any], namespace: str) -> Context:
        """Those of a rule's `context`. Each sees the ones before it. `namespace` is the policy's own, if any."""
        context = self
        for entry in entries:
            context = context._with({text_at(known(entry), "name"): context._lazily(entry, namespace)})
        return context

    def query(self, query: Any, *data: Any) -> Any:
        return Interpreter(self._look_up, self.trace.note, self.budget).search(query, *data)

    def substituted(self, value: Any) -> Any:
        self.budget.spend(1)
        if isinstance(value, dict):
            keys = (as_text(wholly_known(self.substituted(key), self.budget)) for key in value)
            return dict(zip(keys, map(self.substituted, value.values()), strict=True))
        if isinstance(value, list):
            return list(map(self.substituted, value))
        if isinstance(value, str) and re.search(r"(?<!\\)\$\([<>=!]{0,2}[./]", value):
            raise NotRunError(msg("preflux does not follow a reference such as {}", "$(./key)"))
        return self._filled(value, self.query) if isinstance(value, str) and "{{" in value else value

    def message(self, text: str, is_plain: bool) -> str:
        """An expression can cut or encode a secret, so no value is shown unless all are plain."""

        def shown(query: str) -> str:
            try:
                value = as_text(wholly_known(self.query(query), self.budget)) if is_plain else "..."
            except (EvaluationError, NotRunError):
                return "..."
            return value if self.trace.is_plain else "..."

        return as_text(self._filled(text, shown))

    def met(self, conditions: Any) -> list[Data] | None:
        """The conditions that decided, or None if they are not met. The trace keeps only what those read."""
        decisive: list[Data] = []

        def is_met(condition: Any) -> bool:
            start = len(self.trace.read)
            value = wholly_known(self.substituted(known(condition, "value")), self.budget)
            key = wholly_known(self.substituted(known(condition, "key")), self.budget)
            operator = as_text(known(condition, "operator"))
            if not holds(key, operator, value, self.budget):
                del self.trace.read[start:]
                return False
            if isinstance(key, list):  # the first item that is enough by itself is the one to blame
                culprits = next(([each] for each in key if holds([each], operator, value, self.budget)), [])
                self.trace.read += [each for each in self.trace.read[start:] if each[1] in culprits][:1]
            decisive.append(condition)
            return True

        either = known(conditions, "any")
        groups = [[each] for each in known_list(conditions) or known_list(conditions, "all")]
        groups = [either, *groups] if isinstance(either, list) else groups
        return decisive if every(partial(some, is_met), groups) else None

    def _with(self, names: Mapping[str, Callable[[], Any]]) -> Context:
        self.budget.spend(4 + len(self._names) // 8)
        child = copy(self)
        child._names = {**self._names, **names}
        return child

    def _look_up(self, name: str) -> Any:
        if name not in self._names and name in _BARE_LITERALS:
            raise NoSuchKeyError("no such key")
        if name not in self._names:
            raise NotRunError(msg("it reads {}, which preflux does not have", name))
        return self._names[name]()

    def _filled(self, text: str, evaluate: Callable[[str], Any]) -> Any:
        """The innermost variables come first. One that is all of the text keeps its type."""

        def value_of(found: re.Match[str]) -> Any:
            return evaluate(found[1].strip().removeprefix("-").strip())

        def text_of(found: re.Match[str]) -> str:
            value = as_text(wholly_known(value_of(found), self.budget))
            return value.replace("{{", r"\{{") if found[1].strip().startswith("-") else value

        for _ in range(_MOST_ROUNDS):
            self.budget.spend(len(text) * (1 + text.count("{{")) // 64)
            if whole := re.fullmatch(_VARIABLE, text):
                return value_of(whole)
            text, count = re.subn(_VARIABLE, text_of, text)
            if not count:
                return text.replace(r"\{{", "{{")
        raise TooCostlyError

    def _lazily(self, entry: Any, namespace: str) -> Callable[[], Any]:
        @cache
        def load() -> tuple[Any, list[tuple[Field, Any]]]:
            start = len(self.trace.read)
            try:
                return self._entry(entry, namespace), self.trace.read[start:]
            except NoSuchKeyError as error:  # no `||` around the variable gets past it
                raise EvaluationError(*error.args) from None

        def read() -> Any:
            value, fields = load()
            self.budget.spend(len(fields))
            self.trace.read += fields
            return value

        return read

    def _entry(self, entry: Any, namespace: str) -> Any:
        if variable := known(entry, "variable"):
            return self._variable(variable)
        if not (wanted := self.substituted(known(entry, "configMap"))):
            source = next((key for key in mapping_at(entry) if key != "name"), "context")
            raise NotRunError(msg("it needs the answer to its {}", source))
        key = known(wanted, "namespace") or namespace or "default", known(wanted, "name")
        self.budget.spend(len(candidates := self._objects("", "ConfigMap")) // 4)
        found = [each for each in candidates if (each.namespace, each.name) == key]
        if len(found) != 1:
            raise NotRunError(msg("preflux could not see the ConfigMap that it reads"))
        self.trace.is_plain &= found[0].is_plain
        return {key: found[0].data.get(key) for key in ("data", "metadata")}

    def _variable(self, variable: Any) -> Any:
        path, written, default = (self.substituted(known(variable, key)) for key in ("jmesPath", "value", "default"))
        try:
            value = self.query(path, *[written] * (written is not None)) if path else written
        except NoSuchKeyError:
            if default is None:
                raise
            return default
        if value is None and (default is None or written is not None):
            raise EvaluationError("a variable of its context is null")
        return default if value is None else value

    def _images(self, group: str, kind: str) -> Data:
        if (group, kind) not in (*CONTROLLERS, ("", "Pod")):
            raise NotRunError(msg("it reads {}, which preflux does not have", "images"))
        images: Data = {}
        spec = (*CONTROLLERS.get((group, kind), ()), "spec")
        for key in ("initContainers", "containers"):
            for position, container in enumerate(known_list(self.data, *spec, key)):
                parts = _image_parts(value_at(container, "image"))
                images.setdefault(key, {})[text_at(container, "name")] = parts
                self.trace.images[id(parts)] = (*spec, key, position, "image")
        return images


def _image_parts(text: Any) -> Data:
    if not isinstance(image := parse_image(text_at(known(text))), ImageName):
        raise unknown()
    # Kyverno adds Docker Hub's host, but not its `library/`.
    path = image.path if image.path in text else image.path.removeprefix("library/")
    name, tag = f"{image.registry}/{path}", image.tag or ("" if image.digest else "latest")
    parts = {"registry": image.registry, "name": path.rpartition("/")[2], "path": path, "tag": tag}
    parts |= {"digest": image.digest, "referenceWithTag": f"{name}:{tag}"}
    parts["reference"] = f"{name}@{image.digest}" if image.digest else f"{name}:{tag}"
    return {key: value for key, value in parts.items() if value}
