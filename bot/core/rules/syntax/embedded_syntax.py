"""A file, a query or an alert's template inside an object does not parse.

Flux applies it as a mere string. The program that reads it is not known, so this is a warning.

- YAML, JSON, TOML and Python go by the extension of a key: in a ConfigMap, in a Secret that is not encrypted, and in a
  HelmRelease's values. Also read are JupyterHub's `hub.extraConfig`, and the `json` of Grafana's `dashboards`.
- PromQL is the `expr` of a PrometheusRule, of the rules of Google's managed Prometheus, and of a release's
  `additionalPrometheusRules`. Where the cluster runs VictoriaMetrics, only an open bracket or quote counts
  in a rule.
- In an alert's labels and annotations, and in an AlertmanagerConfig's receivers, a template must use no undefined
  variable, and no function of Helm's that the program lacks, such as `default`. The functions come from their sources.

A fault is left alone if a placeholder such as `{{ .Values.port }}` or `${PORT}` stands beside it or starts any line.
Also accepted are comments in JSON, YAML's custom tags, Python 2, LogQL, and Python or PromQL newer than the parser.

Bad:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: web, namespace: default}
    data:
      config.json: |
        {
          "port": 80  # <- warning, fixable
          "debug": false
        }

Good:

    @@ apps/settings.yaml
    -      "port": 80
    +      "port": 80,
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.typos import typos_in
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, Setting, UnreadableValues
from bot.core.flux.objects import Object
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.mentions import mentions_of
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.syntax.embedded_texts import ALERT_TEMPLATE, HOLDERS, PROMQL, YAML, BrokenText, broken_texts
from bot.core.rules.syntax.parsers import metricsql_fault
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.values import Field, last_key, text_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    for holder in (each for group, kind in HOLDERS for each in inventory.of_kind(group, kind)):
        for broken in broken_texts(holder) if holder.is_applied and not holder.in_doubt else ():
            if _is_worth_reporting(broken, holder, cluster):
                yield _finding(broken, holder, cluster, fleet)


def _is_worth_reporting(broken: BrokenText, holder: Object, cluster: Cluster) -> bool:
    may_be_dialect = broken.language is ALERT_TEMPLATE or (
        broken.language is PROMQL and not metricsql_fault(broken.text)
    )
    if may_be_dialect and _runs_victoria_metrics(cluster):
        return False
    if isinstance(holder, ChartObject):
        # Text copied from the values is reported there. A third-party chart's own text cannot be fixed here.
        if any(each.fault.said == broken.fault.said for each in broken_texts(holder.maker)):
            return False
        return not holder.may_test_unknowns and bool(holder.trace(broken.field) or holder.place_in_chart(broken.field))
    faults = (each for release in cluster.releases for each in release.faults if isinstance(each, UnreadableValues))
    return all(each.place != Setting(holder, broken.field) for each in faults)  # those are `invalid-values`


@once_for_each
def _runs_victoria_metrics(cluster: Cluster) -> bool:
    """Its operator takes over PrometheusRules, with more functions in queries and more variables in templates."""
    names = (f"{each.group} {each.name} {text_at(each.data, 'spec', 'url')}" for each in cluster.objects)
    return any("victoria" in name for name in names)


def _finding(broken: BrokenText, holder: Object, cluster: Cluster, fleet: Fleet) -> Finding:
    field, language = broken.field, broken.language.name
    rule = (text_at(holder.data, *field[:depth], key) for depth in (-1, -2) for key in ("alert", "record"))
    name = next(filter(None, rule), "") if "rules" in field else ""
    what = msg("{} of {} in {}", last_key(field), name, holder.title) if name else None
    what = what or msg("{} in {}", last_key(field), holder.title)
    message = msg("{} is not {}", what, Message((f"{'a valid' if 'template' in language else 'valid'} {language}",)))
    is_secret = _may_hold_secret(holder, field)
    whole = cache(partial(fleet.locate.written, holder, field))
    return Finding(
        Consequence.MISTAKE,
        # The parser's message may quote the secret text.
        message if is_secret else msg("{}: {}", message, broken.fault.said),
        lambda: _span_of_line(whole(), broken, broken.fault.line) or span_of(whole(), holder),
        holder.owner,
        holder.id,
        f"{stable_field(holder.data, field)}/{name}",
        outcome=msg("no rule of {} will be loaded", holder.title)
        if name
        else msg("what reads it will fail to load it"),
        help=msg("correct the syntax"),
        fixes=() if is_secret else lambda: _fixes(whole(), broken, holder, cluster),
    )


def _may_hold_secret(holder: Object, field: Field) -> bool:
    """Masking finds a Secret's whole value, and not the parts into which a parser cuts it."""
    if holder.kind == "Secret" or (isinstance(holder, ChartObject) and holder.values.secrets):
        return True
    secret = [name for name, it in holder.owner.variables.items() if it.is_from_secret]
    texts = [text_at(holder.printed.data, *field), *(each.printed.text for each in holder.made_from())]
    return any(f"${{{name}" in text for name in secret for text in texts)


def _span_of_line(whole: Location | None, broken: BrokenText, number: int) -> Span | None:
    """Finds the string's line in the file, by its text first: folding, a variable or a chart can shift its number."""
    if whole is None or (scalar := whole.scalar) is None or whole.file.derived:
        return None
    text, words = whole.file.text, broken.line(number)
    first, last = text.lines_of(Span(whole.file.path, scalar.start, scalar.end))
    expected = first + number - (0 if scalar.start and scalar.style in ("|", ">") else 1)
    lines = [line for line in range(first, last + 1) if words and words in text.content_of(line)]
    if lines:
        line = min(lines, key=lambda line: abs(line - expected))
        start = text.start_of(line) + text.content_of(line).rindex(words)
        return Span(whole.file.path, start, start + len(words))
    if scalar.text.count("\n") != broken.text.count("\n") or scalar.style != "|" or expected > last:
        return None
    return Span(whole.file.path, text.end_of(expected) - len(text.content_of(expected).lstrip()), text.end_of(expected))


def _fixes(whole: Location | None, broken: BrokenText, holder: Object, cluster: Cluster) -> tuple[Fix, ...]:
    if whole is None or whole.scalar is None or whole.file.derived:
        return ()
    # A generated object's name follows its contents, and so do the references to it.
    users = [each.by for each in mentions_of(holder, cluster)] if holder.printed.generated_in else []
    changes = frozenset([holder, *holder.made_from(), *users])
    if repair := broken.fault.repair:
        span = _span_of_line(whole, broken, repair.line)
        is_as_written = span and whole.file.text.chars[span.start : span.end] == broken.line(repair.line)
        edit = Edit(span.path, span.start, span.end, repair.repaired.strip()) if span and is_as_written else None
        return fix_of(repair.title, edit, changes=changes)
    if broken.language is not YAML:
        return ()
    documents = whole.embedded() if whole.scalar.start else whole.file.blob.documents
    typos = [typo for each in documents if each.problem for typo in typos_in(whole.file, each)]
    return tuple(replace(typo.fix, safe=False, changes=changes) for typo in typos[:1])


RULE = Rule(
    "embedded-syntax", msg("Nothing looks inside a string until the program that needs it starts."), cluster=check
)
