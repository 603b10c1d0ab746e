"""Runs `helm template`, and reads what it prints."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.disk_cache import DiskCache
from bot.core.errors import LimitError
from bot.core.flux.helm.chart.model import SUBCHART, Chart
from bot.core.flux.helm.chart.template_code import long_ago, varies
from bot.core.flux.helm.rendering.stand_ins import StandIns, steady
from bot.core.flux.helm.values import written
from bot.core.message import Message, msg
from bot.core.source.document import read_documents
from bot.core.source.keys import repeated_keys
from bot.core.source.nodes import to_data
from bot.core.source.round_trip import as_json
from bot.core.source.tree import Blob, File, Tree
from bot.core.source.values import Data, list_at, text_at
from bot.core.tools.build import Build
from bot.core.tools.programs import HELM
from bot.core.tools.runner import Runner

_SOURCE = re.compile(r"^---\n# Source: (.*)\n", re.MULTILINE)
_CRD_FILE = re.compile(rf"{SUBCHART}crds/.*")
_WORTH_KEEPING = 20_000


class NotRenderedError(Exception):
    """preflux could not render it, which says nothing about whether Flux can."""

    def __init__(self, reason: Message) -> None:
        self.reason = reason


class Request(Struct, frozen=True, eq=False):
    """All that decides what helm prints."""

    chart: Chart
    name: str
    namespace: str
    values: Data
    kubernetes: str
    apis: tuple[str, ...]
    checks_schema: bool = True
    is_upgrade: bool = False


class Manifest(Struct, frozen=True, dict=True):
    template: str
    data: Data
    clashing: str = ""
    """Its text, if that repeats a key."""

    @cached_property
    def events(self) -> set[str]:
        """Empty unless it is a hook."""
        return set(re.findall(r"[a-z-]+", text_at(self.data, "metadata", "annotations", "helm.sh/hook").lower()))

    @property
    def is_from_crds(self) -> bool:
        return _CRD_FILE.fullmatch(self.template) is not None


class Templater:
    def __init__(self, runner: Runner, store: DiskCache) -> None:
        self._runner, self._store = runner, store
        self._read: dict[tuple[str, str], list[Manifest]] = {}
        self._past_limit: dict[str, Message] = {}
        self.stand_ins = StandIns()

    def complaint(self, request: Request) -> str | None:
        return self._run(request)[1]

    def refusal_of_values(self, text: str) -> str | None:
        """What helm says of a values file that preflux cannot read."""
        first = "".join(text[each.start : each.end] for each in written(read_documents(text))[:1])
        files = {
            "Chart.yaml": b"{apiVersion: v2, name: a, version: 1.0.0}",
            "values.yaml": first.encode(errors="replace"),
        }
        with suppress(NotRenderedError):
            said = self.complaint(Request(Chart(Tree.of(files)), "a", "a", {}, "1.30.0", ()))
            return said and said.rpartition("cannot load values.yaml: ")[2]
        return None

    def render(self, request: Request) -> list[Manifest] | str:
        """The manifests, with stand-ins for what is unknown or varies; or helm's complaint."""
        output, complaint = self._run(request)
        if complaint is not None:
            return complaint
        manifests = self._manifests(output, request.chart)
        if not request.chart.templates.varies and not varies(str(request.values)):
            return manifests
        again = self._manifests(self._run(request, at_another_time=True)[0], request.chart)
        if [each.template for each in again] != [each.template for each in manifests]:
            raise NotRenderedError(msg("the chart renders other objects each time"))
        return [
            one if one is other else replace(one, data=self.stand_ins.put_in(steady(one.data, other.data)))
            for one, other in zip(manifests, again, strict=True)
        ]

    def _run(self, request: Request, *, at_another_time: bool = False) -> tuple[str, str | None]:
        files = {f"chart/{name}": file for name, file in request.chart.tree.files.items()}
        values = self.stand_ins.put_in(request.values)
        files["values.json"] = File("values.json", Blob.of(as_json(values)))
        if at_another_time:
            files["again"] = File("again", Blob.of(b""))  # or the first render's result would be used
            for name, file in list(files.items()):
                is_code = "/templates/" in name or name == "values.json"
                if is_code and (text := long_ago(file.text.chars)) != file.text.chars:
                    files[name] = File(name, Blob.of(text.encode(errors="replace")))
        arguments = (
            *("template", "--include-crds", "--values=values.json", f"--namespace={request.namespace}"),
            f"--kube-version={request.kubernetes}",
            *(f"--api-versions={api}" for api in request.apis),
            *(["--is-upgrade"] if request.is_upgrade else []),
            *([] if request.checks_schema else ["--skip-schema-validation"]),
            *("--", request.name, "./chart"),
        )
        build = Build(HELM, arguments, Tree(files))
        if build.key not in self._past_limit:
            try:
                outcome = self._runner.run(build)
                return outcome.output, outcome.error and _tidy(outcome.error)
            except LimitError as error:
                self._past_limit[build.key] = msg("the chart is too much for preflux: {}", str(error))
        raise NotRenderedError(self._past_limit[build.key])

    def _manifests(self, output: str, chart: Chart) -> list[Manifest]:
        parts = _SOURCE.split(output)
        keys = [
            (chart.file_named(shown), text.rstrip("\n") + "\n")
            for shown, text in zip(parts[1::2], parts[2::2], strict=True)
        ]
        for key in keys:
            if key not in self._read:
                self._read[key] = self._kept_or_read(*key)
        return [manifest for key in keys for manifest in self._read[key]]

    def _kept_or_read(self, template: str, text: str) -> list[Manifest]:
        """Reading a large CRD takes longer than rendering its chart."""
        if len(text) < _WORTH_KEEPING:
            return list(_read(template, text))
        key = f"manifests/{hashlib.sha256(text.encode()).hexdigest()}"
        kept = self._store.get_or_compute(key, lambda: [(each.data, each.clashing) for each in _read(template, text)])
        return [Manifest(template, *each) for each in kept]


def _read(template: str, text: str) -> Iterator[Manifest]:
    for document in read_documents(text):
        if document.problem:
            raise NotRenderedError(msg("preflux cannot read the YAML that {} renders", template))
        clashing = text[document.start : document.end] if repeated_keys(document.root) else ""
        if (data := to_data(document.root)) and not text_at(data, "kind"):
            raise NotRenderedError(msg("{} renders a document with no {}", template, "kind"))
        yield from (Manifest(template, each, clashing) for each in _unlisted(data))


def _unlisted(data: Any) -> Iterator[Data]:
    if text_at(data, "kind").endswith("List") and "items" in data:
        for item in list_at(data, "items"):
            yield from _unlisted(item)
    elif text_at(data, "kind"):
        yield data


def _tidy(complaint: str) -> str:
    """The error alone, without warnings or advice on flags."""
    start = re.search(r"^Error: ", complaint, re.MULTILINE)
    return complaint[start.end() if start else 0 :].partition("\nUse --debug flag")[0].strip()
