"""A Helm chart gets other text than you wrote, since YAML does not read the value as a string.

| Value | What the chart prints |
|---|---|
| `tag: 2.10`, `version: 1.30`, `commit: 0123456` | `2.1`, `1.3`, `42798`. This shows even if the chart is not in view |
| A number of a million or more | `1.234567e+06` |
| A mapping or a list where text is expected, such as `password: {valueFrom: ...}` | `map[valueFrom:...]`, `[a b]` |

Where the chart is rendered, a value is reported only if its text reaches an object.

Bad:

    # charts/web/Chart.yaml
    apiVersion: v2
    name: web
    version: 1.0.0

    # charts/web/templates/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web}
    data:
      image: web:{{ .Values.tag }}

    # apps/web.yaml
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: web, namespace: default}
    spec:
      interval: 10m
      chart:
        spec:
          chart: charts/web
          sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      values:
        tag: 2.10  # <- warning, fixable

Good:

    @@ apps/web.yaml
    -    tag: 2.10
    +    tag: "2.10"
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.helm.release import VALUES, ChartObject, Release
from bot.core.message import Message, msg
from bot.core.rules.charts.locate_value import ReleaseLocator
from bot.core.rules.finding import Consequence, Effect, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.scalars import Dialect, as_text, resolve
from bot.core.source.values import (
    Data,
    Field,
    Unknown,
    dotted,
    is_within,
    last_key,
    leaves,
    nodes,
    value_at,
    with_value,
)

_NAMES_A_VERSION = re.compile(r"(?:^|[-_])(?:tags?|versions?|VERSION|commit|sha)$|(?:Tag|(?<!api)Version|Commit|Sha)$")
_MOST_TRIED = 10
"""Of each sort, in one release. Trying one takes a render."""
_EXPONENT_FROM = 1_000_000

_Text = tuple[ChartObject, str]


def check(release: Release, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    declaration, values = release.declaration, release.values
    versions = _versions(values.data)
    if not (versions or release.objects) or release.faults or declaration.in_doubt or not declaration.is_applied:
        return
    locator, texts = ReleaseLocator(release, fleet, base), _texts(release)
    found = [_misread(*each, texts, locator) for each in versions[:_MOST_TRIED]]
    found += [_printed(*each, texts, locator) for each in islice(_printed_by_go(release, texts), _MOST_TRIED)]
    yield from {each.field: each for each in reversed(found) if each}.values()


def _versions(values: Data | list[Any], above: Field = ()) -> list[tuple[Field, float]]:
    """It runs for every release, so unlike `leaves` it makes no path for a string."""
    found = []
    for step, value in values.items() if isinstance(values, dict) else enumerate(values):
        if (sort := type(value)) is dict or sort is list:
            found += _versions(value, (*above, step))
        elif (sort is int or sort is float) and _NAMES_A_VERSION.search(last_key((*above, step))):
            found.append(((*above, step), value))
    return found


def _misread(path: Field, number: float, texts: list[_Text], locator: ReleaseLocator) -> Finding | None:
    """A version whose digits YAML does not keep."""
    release, layer = locator.release, locator.release.values.layer_of(path)
    place = locator.place((*VALUES, *path)) if layer and not layer.target and not layer.is_secret else None
    written, read = place.scalar.text if place and place.scalar else "", as_text(number)
    if written == read or not re.fullmatch(r"[\d.e]+", written) or resolve(written, Dialect.YAML_1_1) != number:
        return None
    if not release.values.is_settled(path):
        return None
    reached = _reached(_as_go_prints(number), path, written, texts, release)
    if release.is_judged and not reached:
        return None
    message = msg(
        "{} gets {} for {}, since YAML reads {} as a number", release.declaration.title, read, dotted(path), written
    )
    if _has_variable(path, locator):  # its value may be a Secret's
        message = msg(
            "{} gets other digits for {}, since it is read as a number", release.declaration.title, dotted(path)
        )
    return _finding(message, path, reached, locator)


def _has_variable(path: Field, locator: ReleaseLocator) -> bool:
    place = locator.place((*VALUES, *path), is_about_key=True)
    return bool(place and place.scalar and "${" in place.scalar.text)


def _printed_by_go(release: Release, texts: list[_Text]) -> Iterator[tuple[Field, Any]]:
    """The values whose form in Go stands in an object."""
    suspects = "\0".join(text for _, text in texts if "[" in text or ("e+" in text and "\n" not in text))
    outer: Field = ()
    has_maps = "map[" in suspects
    for path, value in nodes(release.values.data) if suspects else ():
        if outer and is_within(path, outer):
            continue
        if isinstance(value, dict):
            is_suspect = has_maps and bool(value) and f"map[{min(value)}:" in suspects
        else:
            is_large = type(value) in (int, float) and abs(value) >= _EXPONENT_FROM
            is_suspect = isinstance(value, list) or (is_large and not _is_target(path, release))
        if not (is_suspect and value and release.prepared and _as_go_prints(value) in suspects):
            continue
        # A list of one is also YAML, which a chart may mean to print.
        if not isinstance(value, list) or isinstance(value_at(release.prepared.defaults, *path), str):
            outer = path
            yield path, value


def _is_target(path: Field, release: Release) -> bool:
    """What a `targetPath` sets is no YAML, and a whole number there is an integer."""
    return any(layer.target == path for layer in release.values.layers)


def _printed(path: Field, value: Any, texts: list[_Text], locator: ReleaseLocator) -> Finding | None:
    release, name, printed = locator.release, dotted(path), _as_go_prints(value)
    if not (reached := _reached(printed, path, "1", texts, release)):
        return None
    note = msg("it goes into {}", reached[0].title)
    if isinstance(value, dict | list):
        shape, form = (
            (msg("mapping"), msg("map[key:value]")) if isinstance(value, dict) else (msg("list"), msg("[a b]"))
        )
        message = msg(
            "{} prints the {} {} of {} as text, like {}", locator.chart, shape, name, release.declaration.title, form
        )
        return replace(
            _finding(message, path, reached, locator), help=msg("write a plain string here"), fixes=()
        ).noted(note)
    message = msg(
        "{} prints {} of {} with an exponent, as in {}", locator.chart, name, release.declaration.title, "1e+06"
    )
    return _finding(message, path, reached, locator).noted(note)


def _finding(message: Message, path: Field, reached: list[ChartObject], locator: ReleaseLocator) -> Finding:
    release, cause = locator.release, (*VALUES, *path)
    remedy = msg("put quotes inside the variable's value, since Flux drops those around a variable")
    finding = locator.finding(
        message,
        f"{release.declaration.name}/{stable_field(release.values.data, path)}",
        consequence=Consequence.MISTAKE,
        outcome=msg("{} will be deployed with other text than you wrote", release.declaration.title),
        help=remedy if _has_variable(path, locator) else msg("put it in quotes"),
        fixes=partial(locator.quoting_fix, path),
    )
    finding = locator.placed(finding, cause, partial(_had, path, release))
    subjects = dict.fromkeys(each.id for each in (release.declaration, *reached))
    return replace(finding, effects=tuple(Effect(each, finding.place) for each in subjects))


def _had(path: Field, release: Release, earlier: Release) -> bool:
    printed = _as_go_prints(value_at(release.values.data, *path))
    return earlier.objects is None or any(printed in text for _, text in _texts(earlier))


def _reached(printed: str, path: Field, instead: str, texts: list[_Text], release: Release) -> list[ChartObject]:
    """The objects that hold the text because of the value: with a string in its place, they hold other text."""
    if not (release.with_values and (holding := [each for each in texts if printed in each[1]])):
        return []
    other = release.with_values(with_value(release.values.data, path, instead))
    if other.objects is None:  # a template needs the value as it is
        return []
    staying = {(each.id, text) for each, text in _texts(other)}
    return [each for each, text in holding if (each.id, text) not in staying]


def _texts(release: Release) -> list[_Text]:
    objects = (each for each in release.objects or () if not each.in_doubt and each.kind != "CustomResourceDefinition")
    found = []
    for each in objects:
        for field, value in leaves(each.data):
            if isinstance(value, str) and each.kind == "Secret" and field[0] == "data":
                with suppress(ValueError):
                    found.append((each, base64.b64decode(value).decode()))
            elif isinstance(value, str | Unknown):
                found.append((each, value if isinstance(value, str) else value.written))
    return found


def _as_go_prints(value: Any) -> str:
    """In Helm's values, every number is a float."""
    match value:
        case dict():
            return "map[" + " ".join(f"{key}:{_as_go_prints(value[key])}" for key in sorted(value)) + "]"
        case list():
            return "[" + " ".join(map(_as_go_prints, value)) + "]"
        case Unknown():
            return value.written
        case None:
            return "<nil>"
        case int() | float() if abs(value) >= _EXPONENT_FROM:
            digits, exponent = f"{Decimal(repr(float(value))).normalize():e}".split("e+")
            return f"{digits}e+{exponent:0>2}"
    return as_text(value)


RULE = Rule(
    "mistyped-value", msg("Helm prints a number, list or mapping in its own way, not as you typed it."), release=check
)
