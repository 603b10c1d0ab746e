"""What each value does, found by running helm for it alone. None of preflux's code takes part.

Each value is left out, and then altered. Lines that differ between two equal renders are random, and are masked.
"""

from __future__ import annotations

import hashlib
import json
import re
import subprocess
import time
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.bumps.pairs import Keys, Pair, Values, dotted, leaves, replaced, without
from bot.core.tools.programs import HELM, executable

RELEASE = "app"
KUBERNETES = "1.33"
MONITORING_KINDS = ("ServiceMonitor", "PodMonitor", "PrometheusRule")
"""The cluster has these CRDs, since many charts ask for them."""
_API_VERSIONS = (
    "monitoring.coreos.com/v1",
    *(f"monitoring.coreos.com/v1/{kind}" for kind in MONITORING_KINDS),
    # A cluster lists its kinds too, and `helm template` only its groups.
    "autoscaling/v2/HorizontalPodAutoscaler",
    "networking.k8s.io/v1/Ingress",
    "networking.k8s.io/v1/IngressClass",
    "policy/v1/PodDisruptionBudget",
)
_METHOD = b"2"
"""Raise it when a verdict may change, so that no stored truth is used."""

Lines = Counter[tuple[str, str]]
"""Each line of a chart's output, after the name of its template."""


class NoTruthError(Exception):
    pass


class Verdict(StrEnum):
    LIVE = "live"
    """The new version's output changes or fails if the value is left out or altered."""
    DEAD = "dead"
    """Not live, and the old version's output changes or fails if it is left out."""
    DEAD_DEFAULT = "dead default"
    """Not live. The old version read it, but gives the same without it."""
    EMPTY = "empty"
    """As the last, with a value that asks for nothing, such as `{}` or `false`."""
    IDLE = "idle"
    """It has no effect on either version."""


class Truth(msgspec.Struct):
    digest: str
    refusal: str
    """Why helm refuses the values on the new version, if it does."""
    verdicts: dict[str, Verdict]
    """Empty if the new version fails even without its schema."""


def template(chart: Path, values: Values, *options: str) -> subprocess.CompletedProcess[str]:
    command = [str(executable(HELM)), "template", RELEASE, str(chart), "--namespace", RELEASE, "--values", "-"]
    command += ["--kube-version", KUBERNETES, "--api-versions", ",".join(_API_VERSIONS), *options]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def schema_options(chart: Path) -> list[str]:
    """helm fetches what a schema refers to, so a schema is used only if all its references are seen to be its own."""
    schemas = (each.read_bytes() for each in chart.rglob("values.schema.json"))
    may_fetch = any(chart.rglob("*.tgz")) or any(re.search(rb'"\$ref"\s*:\s*"(?!#)', each) for each in schemas)
    return ["--skip-schema-validation"] if may_fetch else []


def refusal_of(chart: Path, values: Values) -> str:
    run = template(chart, values, *schema_options(chart))
    return " ".join(run.stderr[run.stderr.find("Error:") :].split()) if run.returncode else ""


class Release:
    """A chart with its values. The schema is skipped, since it may demand a value that no template reads."""

    def __init__(self, chart: Path, values: Values) -> None:
        self._chart, self._values = chart, values
        self._random: set[tuple[str, str]] = set()
        first = self.render(values)
        time.sleep(1)  # so that a time in the output differs too
        second = self.render(values)
        if first is not None and second is not None:
            self._random = {_place(*each) for each in (first - second) + (second - first)}
        self.output = None if first is None else self._steady(first)

    def render(self, values: Values) -> Lines | None:
        run = template(self._chart, values, "--skip-schema-validation", "--skip-tests", "--include-crds")
        if run.returncode:
            return None
        parts = re.split(r"^# Source: (.*)$", run.stdout, flags=re.MULTILINE)[1:]
        documents = zip(parts[::2], parts[1::2], strict=True)
        return self._steady(Counter((name, line) for name, text in documents for line in text.splitlines()))

    def is_steady(self) -> bool:
        return self.render(self._values) == self.output

    def needs(self, keys: Keys) -> bool:
        return self.render(without(self._values, keys)) != self.output

    def reads(self, keys: Keys, value: Any) -> bool:
        return any(self.render(replaced(self._values, keys, other)) != self.output for other in _others(value))

    def _steady(self, lines: Lines) -> Lines:
        templates = {name for name, _ in self._random}
        for each in [each for each in lines if each[0] in templates and _place(*each) in self._random]:
            count = lines.pop(each)
            lines[_place(*each)] += count
        return lines


def truth_of(pair: Pair) -> Truth:
    """It costs two or three renders for each value, so it is kept in the pair's directory."""
    stored, digest = pair.path / "truth.json", _digest(pair)
    if stored.exists() and (truth := msgspec.json.decode(stored.read_bytes(), type=Truth)).digest == digest:
        return truth
    if refusal := refusal_of(pair.old, pair.values):
        raise NoTruthError(f"the old version refuses the values: {refusal}")
    old, new = Release(pair.old, pair.values), Release(pair.new, pair.values)
    values = [] if new.output is None else leaves(pair.values)
    verdicts = {dotted(keys): _verdict(old, new, keys, value) for keys, value in values}
    if not (old.is_steady() and new.is_steady()):
        raise NoTruthError("the output varies in more places than two renders showed")
    truth = Truth(digest, refusal_of(pair.new, pair.values), verdicts)
    stored.write_bytes(msgspec.json.format(msgspec.json.encode(truth)))
    return truth


def _verdict(old: Release, new: Release, keys: Keys, value: Any) -> Verdict:
    if new.reads(keys, value) or new.needs(keys):
        return Verdict.LIVE
    if old.needs(keys):
        return Verdict.DEAD
    if old.reads(keys, value):
        return Verdict.DEAD_DEFAULT if value else Verdict.EMPTY
    return Verdict.IDLE


def _others(value: Any) -> list[Any]:
    """A template may print a value, or only test whether it is empty."""
    return [_altered(value), type(value)()] if value and isinstance(value, str | list) else [_altered(value)]


def _altered(value: Any) -> Any:
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 1
        case list():
            return [_altered(each) for each in value] or ["x"]
        case dict():
            return {key: _altered(each) for key, each in value.items()} or {"x": "x"}
    return f"x{value or ''}"


def _place(name: str, line: str) -> tuple[str, str]:
    """What stays of a line with a random value: its key, or else its indentation."""
    key, colon, _ = line.partition(":")
    return name, key + colon if colon else line.removesuffix(line.lstrip())


def _digest(pair: Pair) -> str:
    digest = hashlib.sha256(_METHOD + HELM.version.encode())
    for file in sorted([pair.path / "values.yaml", *pair.old.rglob("*"), *pair.new.rglob("*")]):
        if file.is_file():
            digest.update(bytes(file.relative_to(pair.path)) + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
