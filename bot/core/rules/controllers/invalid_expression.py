"""A CEL expression of a Flux object does not compile, or reads a variable that is not there.

| Field | Variables |
|---|---|
| `healthCheckExprs` of a Kustomization or a HelmRelease | The object's own fields, such as `status` |
| `dependsOn[].readyExpr` of a Kustomization or a HelmRelease | `dep` and `self` |
| `dependsOn[].readyExpr` of a ResourceSet | The object's own fields |
| `resourceFilter` and `resources[].filter` of a Receiver | `req`, `res` and `claims` |

The expression must give true or false; CEL's `filter`, for example, gives a list. Where the table names variables, Flux
refuses even a bare field such as `dep.spec.prune`. Two entries of `healthCheckExprs` for one kind are reported too.
preflux compiles with CEL's C++ library, and Flux with the one for Go, so an unknown function is left alone. The
variables come from the controllers' source.

Bad:

    @@ clusters/prod/apps.yaml
       prune: true
    +  dependsOn:
    +    - name: flux-system
    +      readyExpr: status.observedGeneration >= 0  # <- error, fixable

Good:

    @@ clusters/prod/apps.yaml
    -      readyExpr: status.observedGeneration >= 0
    +      readyExpr: dep.status.observedGeneration >= 0
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.cel.mistakes import is_no_condition, syntax_error, undeclared_in, with_names_replaced
from bot.core.kube.selectors import is_known
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import is_flux_group
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, list_at, mapping_at, text_at, value_at

_OWN_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_FOREIGN_VARIABLES = ("self", "dep", "object")
"""Other uses of CEL call the object by these names."""
_CONSTANTS = {"True": "true", "False": "false"}
_REFUSES_REPEATS_SINCE = (2, 9)


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    by_kind = inventory_of(cluster).by_kind
    for kind in ("Kustomization", "HelmRelease", "ResourceSet", "Receiver"):
        for holder in by_kind.get(kind, ()):
            if (expressions := list(_expressions(holder))) and is_flux_group(holder.group) and is_applied_here(holder):
                yield from filter(None, (_mistake(holder, *each, fleet) for each in expressions))
                yield from _repeated_kinds(holder, cluster, fleet)


def _expressions(holder: Object) -> Iterator[tuple[Field, tuple[str, ...]]]:
    """Each expression's field and variables. One with no variables reads an object's fields; Flux only parses it."""
    spec = mapping_at(holder.data, "spec")
    if holder.kind == "Receiver":
        filters = [("resources", position, "filter") for position in range(len(list_at(spec, "resources")))]
        yield from ((("spec", *field), ("req", "res", "claims")) for field in (("resourceFilter",), *filters))
    for position in range(len(list_at(spec, "healthCheckExprs"))):
        yield from ((("spec", "healthCheckExprs", position, key), ()) for key in ("current", "inProgress", "failed"))
    for position, entry in enumerate(list_at(spec, "dependsOn")):
        if value_at(entry, "readyExpr") and (holder.kind != "ResourceSet" or value_at(entry, "ready") is True):
            yield ("spec", "dependsOn", position, "readyExpr"), () if holder.kind == "ResourceSet" else ("dep", "self")


def _mistake(holder: Object, field: Field, variables: tuple[str, ...], fleet: Fleet) -> Finding | None:
    text = text_at(holder.data, *field)
    if not text or "${" in text or text.startswith("ENC["):
        return None
    finding = partial(_finding, holder, field, fleet, said="failed to parse the CEL expression")
    if error := syntax_error(text):
        return finding(msg("the expression of {} is not valid CEL", holder.title)).noted(msg("{}", error))
    if variables and re.fullmatch(rf"({'|'.join(variables)})(\.\w+)+", text.strip()):
        message = msg("the expression of {} names a field, and Flux needs a comparison", holder.title)
        fixes = partial(_write, holder, field, f"{text.strip()} == true", fleet)
        return finding(message, said="CEL expression output type mismatch: expected bool, got dyn", fixes=fixes)
    doubt = None if variables else msg("it fails only when Flux evaluates that part")
    if is_no_condition(text, variables or _OWN_FIELDS):
        said = "CEL expression output type mismatch" if variables else "failed to evaluate CEL expression as boolean"
        return finding(msg("the expression of {} gives neither true nor false", holder.title), said=said).doubted(doubt)
    unknown = undeclared_in(text, variables or _OWN_FIELDS)
    if variables:
        meant = _CONSTANTS | ({name: f"dep.{name}" for name in _OWN_FIELDS} if "dep" in variables else {})
    else:
        meant = _CONSTANTS | dict.fromkeys(_FOREIGN_VARIABLES, "")
        unknown = [name for name in unknown if name in meant]  # an object may have any other field
    if not unknown:
        return None
    repaired = with_names_replaced(text, {name: meant[name] for name in unknown if name in meant})
    found = finding(
        msg("the expression of {} reads {}, which is not defined", holder.title, listing(unknown)),
        said=f"undeclared reference to '{unknown[0]}'" if variables else f"no such attribute(s): {unknown[0]}",
        fixes=partial(_write, holder, field, repaired, fleet) if repaired != text else (),
    ).noted(
        msg("it can read {}", listing(variables) if variables else msg("the object's fields, such as {}", "status"))
    )
    return found.doubted(doubt)


def _repeated_kinds(holder: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    seen, runs = set(), cluster.installation.releases.flux
    for position, entry in enumerate(list_at(holder.data, "spec", "healthCheckExprs")):
        version, kind = value_at(entry, "apiVersion"), value_at(entry, "kind") or ""
        if not (is_known(version) and is_known(kind)):
            continue
        if (key := (version.rpartition("/")[0], kind)) in seen:
            message = msg("{} has two entries of {} for {}", holder.title, "healthCheckExprs", kind or key[0])
            field = ("spec", "healthCheckExprs", position, "kind" if kind else "apiVersion")
            found = _finding(holder, field, fleet, message, said="duplicate custom health check for GroupKind")
            older = msg("an older Flux uses only one of them, and {}", runs.remark)
            yield found.doubted(older if runs.oldest < _REFUSES_REPEATS_SINCE else None)
        seen.add(key)


def _finding(
    holder: Object,
    field: Field,
    fleet: Fleet,
    message: Message,
    *,
    said: str,
    fixes: partial[tuple[Fix, ...]] | tuple[()] = (),
) -> Finding:
    entry = mapping_at(holder.data, *field[:-1])
    return Finding(
        Consequence.NOT_READY,
        message,
        at_field(holder, field, fleet),
        holder.owner,
        holder.id,
        f"{text_at(entry, 'kind')}/{text_at(entry, 'name')} {field[-1]}",
        outcome=msg("{} will never become ready", holder.title),
        flux_says=said,
        help=msg("correct this entry, or remove it"),
        fixes=fixes,
    )


def _write(holder: Object, field: Field, new: str, fleet: Fleet) -> tuple[Fix, ...]:
    """Edits line by line, since the file indents the lines of a multi-line expression."""
    place, old = fleet.locate.written(holder, field), text_at(holder.data, *field)
    lines = zip(old.strip().splitlines(), new.strip().splitlines(), strict=False)
    edits = [rewrite(place, before.strip(), after.strip()) for before, after in lines if before != after]
    return fix_of(msg("correct the expression"), *edits, changes=[holder])


RULE = Rule(
    "invalid-expression", msg("The API server stores any text, and the controller then stalls on it."), cluster=check
)
