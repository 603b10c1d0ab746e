"""Flux cannot substitute variables in an object: a `${...}` is not in its language, or the result is not YAML.

Shell scripts and Grafana dashboards are the usual cause. It is a warning where Flux may have no variable at all, since
it then skips substitution.
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Failure, Fleet, RefusedObject, Stage
from bot.core.prose import say
from bot.core.rules.rule import FailureRule, Finding, span_of
from bot.core.rules.shared.identity import stable_field
from bot.core.source.values import dotted


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    refused = failure.fault
    if not isinstance(refused, RefusedObject) or refused.stage is not Stage.SUBSTITUTION:
        return
    rendered = refused.object
    where = say("{} of {}", dotted(refused.field), rendered.title) if refused.field else rendered.title
    yield Finding(
        "error" if refused.certain else "warning",
        say("Flux cannot substitute the variables in {}", where),
        span_of(fleet.locate.written(rendered, refused.field), rendered),
        failure.owner,
        rendered.id,
        stable_field(rendered.data, refused.field),
        flux_says=refused.message,
        help=say(
            "write {} for text that is no Flux variable, or annotate the object with {}",
            "$${",
            "kustomize.toolkit.fluxcd.io/substitute: disabled",
        ),
    )


RULE = FailureRule(
    "substitution-failed", say("With {}, Flux substitutes in the whole text of every object.", "postBuild"), check
)
