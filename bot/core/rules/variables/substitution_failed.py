"""Flux cannot substitute variables in an object: it cannot read a `${...}`, or the result is not YAML.

Shell scripts and Grafana dashboards are the usual cause, and the fix escapes what Flux cannot parse. It is a warning
where Flux may have no variable at all, since it then skips substitution.

Bad:

    @@ clusters/prod/apps.yaml
     spec:
    +  postBuild: {substitute: {REGION: north}}

    # apps/script.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: script, namespace: default}
    data:
      run.sh: echo "${hosts[0]}"  # <- error, fixable

Good:

    @@ apps/script.yaml
    -  run.sh: echo "${hosts[0]}"
    +  run.sh: echo "$${hosts[0]}"
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.fixes.fix import Fix, fix_of
from bot.core.flux.fleet import SAME_NAME, Failure, Fleet, RefusedObject, Stage
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Object
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.variables.templates import escape, keep_quotes, proper_name, written_uses
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.values import dotted

_MISNAMED = re.compile(r"(?<!\$)\$\{(\w+[.-][\w.-]+)\}")
_OPT_OUT = "kustomize.toolkit.fluxcd.io/substitute: disabled"


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    refused = failure.fault
    if not isinstance(refused, RefusedObject) or refused.stage is not Stage.SUBSTITUTION:
        return
    rendered = refused.object
    where = msg("{} of {}", dotted(refused.field), rendered.title) if refused.field else rendered.title
    place = fleet.locate.written(rendered, refused.field)
    unparsed = [span for use, span in written_uses(place) if not use.name]
    opt_out = msg("add the annotation {} to {} in {}", _OPT_OUT, rendered.title, source_file_of(rendered))
    advice = msg("write {} for text that is not meant for Flux, or {}", "$${", opt_out)
    advice = (
        advice if unparsed else msg("put quotes in the variable's value: kustomize drops those around the variable")
    )
    message = msg("Flux cannot substitute the variables in {}", where)
    if refused.message == SAME_NAME:
        message = msg("{} is defined twice, once the variables are substituted", rendered.title)
        advice = msg("rename this or the other {}, whose name or namespace may hold a variable", rendered.kind)
    yield Finding(
        Consequence.FAILURE,
        message,
        unparsed[0] if unparsed else span_of(place, rendered),
        failure.owner,
        rendered.id,
        stable_field(rendered.data, refused.field),
        label=msg("Flux takes this for a variable, and cannot read it") if unparsed else None,
        flux_says=refused.message,
        help=advice,
        fixes=_respelt(rendered, place)
        or (escape(rendered, unparsed, []) if unparsed else keep_quotes(rendered, place, [])),
    ).doubted(None if refused.certain else msg("Flux skips substitution if the Kustomization has no variable at all"))


def _respelt(rendered: Object, place: Location | None) -> tuple[Fix, ...]:
    """`${cluster-name}`, where there is a variable `cluster_name` or one that must be renamed to that."""
    if place is None:
        return ()
    known = {proper_name(name) for name in rendered.owner.variables}
    uses = _MISNAMED.finditer(place.file.text.chars, place.node.start, place.node.end)
    edits = [Edit(place.file.path, *use.span(1), proper_name(use[1])) for use in uses if proper_name(use[1]) in known]
    return fix_of(msg("write the name with underscores"), *edits, changes=[rendered])


RULE = Rule(
    "substitution-failed",
    msg("With {}, Flux looks for variables in the whole text of every object, scripts included.", "postBuild"),
    failure=check,
)
