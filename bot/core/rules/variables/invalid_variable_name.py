"""A variable of `substitute` or `substituteFrom` has a name that Flux refuses, such as `resource-group`.

One such key fails the build, even if nothing uses it. The fix uses underscores.

Bad:

    @@ clusters/prod/apps.yaml
     spec:
    +  postBuild: {substitute: {cloud-region: north}}  # <- error, fixable

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      mode: quiet

Good:

    @@ clusters/prod/apps.yaml
    -  postBuild: {substitute: {cloud-region: north}}
    +  postBuild: {substitute: {cloud_region: north}}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.fixes.fix import fix_of
from bot.core.flux.fleet import BadVariableName, Failure, Fleet
from bot.core.flux.objects import Object
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.variables.templates import proper_name
from bot.core.source.edits import Edit
from bot.core.source.text import Span


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    if not isinstance(failure.fault, BadVariableName):
        return
    owner, name = failure.owner, failure.fault.name
    variable = owner.variables[name]
    holder = variable.holder or (owner.declaration if isinstance(owner.declaration, Object) else None)
    place = fleet.locate.written(holder, variable.field) if holder else fleet.locate.spec(owner, variable.field)
    proper = proper_name(name)
    span, edit = span_of(place, owner), None
    # It is a key, or what stands before the `=` of a generator's literal or env line.
    if place and (start := place.file.text.chars.find(name, place.file.text.start_of(place.line), place.node.end)) >= 0:
        edit = Edit(place.file.path, start, start + len(name), proper)
        span = Span(edit.path, edit.start, edit.end)
    yield Finding(
        Consequence.FAILURE,
        msg("{} cannot be the name of a variable", name),
        span,
        owner,
        holder.id if holder else "",
        name,
        label=msg("it may hold letters, digits and {}, and not start with a digit", "_"),
        flux_says=f"'{name}' var name is invalid, must match '^[_[:alpha:]][_[:alpha:][:digit:]]*$'",
        help=msg("rename it, here and where it is used"),
        fixes=fix_of(msg("write {}", proper), edit, changes=[holder] if holder else []),
    )


RULE = Rule(
    "invalid-variable-name",
    msg("Flux takes each of these keys for a variable, and one bad name stops the deployment."),
    failure=check,
)
