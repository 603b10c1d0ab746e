"""Runs `helm template`, and reads what it prints.

A whole number that a `targetPath` takes from a Secret reaches the chart as a float. Only an argument of helm could pass
it as an integer, and other processes can read those.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from bot.core.disk_cache import DiskCache
from bot.core.errors import LimitError
from bot.core.flux.build.kustomize import Kustomize
from bot.core.flux.build.shape import unlisted
from bot.core.flux.gaps import UnseenError
from bot.core.flux.helm.chart.prepared import SUBCHART, Chart
from bot.core.flux.helm.chart.template_code import VARYING, varies, with_calls_replaced
from bot.core.flux.helm.rendering.post_render import PostRender, refusal
from bot.core.flux.helm.rendering.schema_errors import LEAD
from bot.core.memo import Answers, once_for_each
from bot.core.message import Message, msg
from bot.core.source.document import read_documents
from bot.core.source.keys import non_string_keys, repeated_keys
from bot.core.source.nodes import to_data
from bot.core.source.repetitive_yaml import Parts, read_in_parts
from bot.core.source.round_trip import as_json
from bot.core.source.tree import Blob, File, Tree
from bot.core.source.values import Data, Field, Unknown, dotted, map_scalars, mapping_at, text_at, value_at
from bot.core.tools.process import Build
from bot.core.tools.programs import HELM
from bot.core.tools.runner import Runner

# A pattern that starts with `^` is ten times slower.
_SOURCE = re.compile(r"---\n(?<![^\n]---\n)# Source: (.*)\n")
_SEPARATOR = re.compile(r"---\n(?<![^\n]---\n)")
_CRD_FILE = re.compile(rf"{SUBCHART}crds/.*")
_NEVER_RUN = re.compile(rf"^{SUBCHART}(?:templates|crds|ci|tests)/|\.(?:md|gotmpl|schema\.json)$")
_WORTH_KEEPING = 20_000
# Short, since charts cut names and labels to 63 characters. Some change the letter case.
_WORD = re.compile(r"zq[0-9a-f]{8}z", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{[^}]*\}")
_VARIES = "different in every render"
# Two renders may fall in one second, or in one year.
_LONG_AGO = {"now": "(toDate `2006-01-02T15:04:05` `1999-11-28T21:43:57`)"}
_GENERATED = "(generated)"
_WORD_AND_GAP = re.compile(r"[^-_ :=]*[-_ :=]")


class TemplateRequest(Struct, frozen=True, eq=False):
    """All that decides what helm prints."""

    chart: Chart
    name: str
    namespace: str
    values: Data
    kubernetes: str
    apis: tuple[str, ...]
    checks_schema: bool = True
    is_upgrade: bool = False
    integers: tuple[Field, ...] = ()
    """The values that a `targetPath` sets. Only there is a whole number an integer, and elsewhere a float."""
    post_render: PostRender | None = None
    """If set, what Flux's own post-renderer refuses is a complaint like helm's."""
    prints_crds: bool = True
    """Those of `crds/`, which are the bulk of many a chart's output."""


class ChartManifest(Struct, frozen=True, dict=True):
    template: str
    data: Data
    """Its `kind` is a string, which may be empty."""
    bad_key: str = ""
    """A key that it repeats, or that is no string."""
    text: str = ""
    """Only if it has such a key, which `data` does not show."""

    @cached_property
    def events(self) -> set[str]:
        """Empty unless it is a hook."""
        return set(re.findall(r"[a-z-]+", text_at(self.data, "metadata", "annotations", "helm.sh/hook").lower()))

    @property
    def is_from_crds(self) -> bool:
        return _CRD_FILE.fullmatch(self.template) is not None


class Templater:
    def __init__(self, runner: Runner, kustomize: Kustomize, store: DiskCache) -> None:
        self._runner, self._kustomize, self._store = runner, kustomize, store
        self._read = Answers()
        self._past_limit: dict[str, Message] = {}
        self._parts: Parts = {}
        self._seen_to_vary: set[tuple[str, str]] = set()
        self.stand_ins = StandIns()

    def complaint(self, request: TemplateRequest) -> str | None:
        output, complaint = self.run(request)
        if complaint is not None or not request.post_render:
            return complaint
        return refusal(self._kustomize, self.manifests(output, request.chart), request.chart, request.post_render)

    def render(self, request: TemplateRequest) -> list[ChartManifest] | str:
        """The manifests, with stand-ins for what is unknown or varies; or helm's complaint."""
        steady = self._run_if_steady(request)
        output, complaint = steady or self.run(request)
        if complaint is not None:
            return complaint
        with ThreadPoolExecutor(1) as pool:  # helm runs again while its first output is read
            second = None if steady else pool.submit(self.run, request, at_another_time=True)
            manifests = self.manifests(output, request.chart)
        if request.post_render and (said := refusal(self._kustomize, manifests, request.chart, request.post_render)):
            return said
        for each in (each for each in manifests if not each.data["kind"]):
            raise UnseenError(msg("{} renders a document with no {}", each.template, "kind"))
        if second is None:
            return manifests
        again = self.manifests(second.result()[0], request.chart)
        templated = [each for each in manifests if not each.is_from_crds]
        if [each.template for each in again] != [each.template for each in templated]:
            raise UnseenError(msg("the chart renders other objects each time"))
        return [each for each in manifests if each.is_from_crds] + [
            one if one is other else replace(one, data=self.stand_ins.put_in(_steady(one.data, other.data)))
            for one, other in zip(templated, again, strict=True)
        ]

    def _run_if_steady(self, request: TemplateRequest) -> tuple[str, str | None] | None:
        """None if it may use chance or the time. Most charts make a password only if they are given none."""
        if varies(str(request.values)) or _has_varying_files(request.chart):
            return None
        if not request.chart.templates.varies:
            return self.run(request)
        if (release := (request.namespace, request.name)) not in self._seen_to_vary:
            output, complaint = self.run(replace(request, chart=_failing_where_it_varies(request.chart)))
            if complaint is None or complaint.startswith(LEAD):
                return output, complaint
            self._seen_to_vary.add(release)
        return None

    def run(self, request: TemplateRequest, *, at_another_time: bool = False) -> tuple[str, str | None]:
        """What helm prints, and its complaint."""
        chart = _long_ago(request.chart) if at_another_time else request.chart
        files = {f"chart/{name}": file for name, file in chart.tree.files.items()}
        values = self.stand_ins.put_in(request.values)
        written = as_json(values)
        if at_another_time:  # with a new line, or the first render's result would be used
            written = with_calls_replaced(written.decode(), _LONG_AGO).encode() + b"\n"
        files["values.json"] = File("values.json", Blob.of(written))
        arguments = (
            *("template", "--values=values.json", f"--namespace={request.namespace}"),
            f"--kube-version={request.kubernetes}",
            *(f"--api-versions={api}" for api in request.apis),
            *(f"--set={_set_path(at)}={it}" for at in request.integers if type(it := value_at(values, *at)) is int),
            *(["--include-crds"] if request.prints_crds and not at_another_time else []),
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
        raise UnseenError(self._past_limit[build.key])

    def manifests(self, output: str, chart: Chart) -> list[ChartManifest]:
        parts = _SOURCE.split(output)
        keys = [
            (chart.file_named(shown), text.rstrip("\n") + "\n")
            for shown, text in zip(parts[1::2], parts[2::2], strict=True)
        ]
        return [manifest for key in keys for manifest in self._read.once(key, partial(self._kept_or_read, *key))]

    def _kept_or_read(self, template: str, text: str) -> list[ChartManifest]:
        """Reading a large CRD takes longer than rendering its chart."""
        if len(text) < _WORTH_KEEPING:
            return list(_read(template, text))
        key = f"manifests/{template}/{hashlib.sha256(text.encode()).hexdigest()}"
        kept = self._store.get_or_compute(key, lambda: [astuple(each)[1:] for each in self._read_large(template, text)])
        return [ChartManifest(template, *each) for each in kept]

    def _read_large(self, template: str, text: str) -> Iterator[ChartManifest]:
        if not _CRD_FILE.fullmatch(template):
            yield from _read(template, text)
            return
        for document in _SEPARATOR.split(text):
            data = read_in_parts(document, self._parts)
            if data and data.get("kind") == "CustomResourceDefinition" and "items" not in data:
                yield ChartManifest(template, data)
            else:
                yield from _read(template, document)


@once_for_each
def _long_ago(chart: Chart) -> Chart:
    return chart.with_calls_replaced(_LONG_AGO)


@once_for_each
def _failing_where_it_varies(chart: Chart) -> Chart:
    return chart.with_calls_replaced(dict.fromkeys(VARYING, "fail"))


@once_for_each
def _has_varying_files(chart: Chart) -> bool:
    """A template may run its defaults, or any other file, with `tpl`."""
    files = (file for name, file in chart.tree.files.items() if not _NEVER_RUN.search(name))
    return "tpl" in chart.templates.code and any(b"{{" in it.blob.data and varies(it.text.chars) for it in files)


def _read(template: str, text: str) -> Iterator[ChartManifest]:
    for document in read_documents(text):
        if document.problem:
            raise UnseenError(msg("preflux cannot read the YAML that {} renders", template))
        root = None if _CRD_FILE.fullmatch(template) else document.root  # no post-renderer sees those
        bad = [pair for _, pair in repeated_keys(root)] or non_string_keys(root)
        key, written = (bad[0].name or "?", text[document.start : document.end]) if bad else ("", "")
        if (data := to_data(document.root)) and not text_at(data, "kind"):
            yield ChartManifest(template, mapping_at(data) | {"kind": ""})
        # A list whose `items` are null holds nothing.
        items = (each for each in unlisted([data]) if text_at(each, "kind") and each.get("items", True) is not None)
        yield from (ChartManifest(template, each, key, written) for each in items)


def _set_path(path: Field) -> str:
    return dotted(tuple(re.sub(r"[\\.,=\[]", r"\\\g<0>", step) if isinstance(step, str) else step for step in path))


def _tidy(complaint: str) -> str:
    """The error alone, without warnings or advice on flags."""
    start = re.search(r"^Error: ", complaint, re.MULTILINE)
    return complaint[start.end() if start else 0 :].partition("\nUse --debug flag")[0].strip()


class StandIns:
    """Carries unknown values through helm and kustomize: in as short words, and out again as `Unknown`."""

    def __init__(self) -> None:
        self._unknowns: dict[str, Unknown] = {}

    def put_in(self, data: Any) -> Any:
        return map_scalars(data, self._text_for)

    def take_out(self, data: Any) -> Any:
        match data:
            case dict():
                return {self.as_written(key): self.take_out(value) for key, value in data.items()}
            case list():
                return [self.take_out(item) for item in data]
            case str() if (found := _WORD.search(data)) and (unknown := self._unknowns.get(found[0].lower())):
                return Unknown(unknown.reason, self.as_written(data))
        return data

    def as_written(self, text: str) -> str:
        return _WORD.sub(lambda found: self._unknowns.get(found[0].lower(), Unknown("", found[0])).written, text)

    def _text_for(self, value: Any) -> Any:
        if not isinstance(value, Unknown):
            return value
        text, count = _VARIABLE.subn(lambda found: self._word_for(Unknown(value.reason, found[0])), value.written)
        return text if count else self._word_for(value)

    def _word_for(self, unknown: Unknown) -> str:
        word = f"zq{hashlib.sha256(ascii(unknown).encode()).hexdigest()[:8]}z"
        self._unknowns[word] = unknown
        return word


def _steady(one: Any, other: Any) -> Any:
    """Two renders of the same inputs, with all that differs as unknown, so that base and head still compare equal."""
    if one == other:
        return one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _steady(value, other[key]) for key, value in one.items() if key in other}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_steady, one, other))
    is_text = isinstance(one, str) and isinstance(other, str)
    # The lines of a key or a certificate agree only by chance.
    if not is_text or one.count("\n") != other.count("\n") or "-----BEGIN" in one:
        return Unknown(_VARIES, _GENERATED)
    return Unknown(_VARIES, "\n".join(map(_steady_line, one.split("\n"), other.split("\n"))))


def _steady_line(one: str, other: str) -> str:
    if one == other:
        return one
    words = zip(_WORD_AND_GAP.findall(one), _WORD_AND_GAP.findall(other), strict=False)
    return "".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], words)) + _GENERATED
