"""A manifest uses a `${VARIABLE}` that the Flux Kustomization which deploys it does not set.

From Flux 2.9 substitution is strict, and this fails the build; before, the variable becomes empty text. So it is an
error where the cluster runs 2.9 or later, turns `StrictPostBuildSubstitutions` on, or where the empty text
breaks the object, and otherwise a warning. Nothing is said if a source of variables lies outside Git, or is empty for a
controller to fill; a change that empties one is warned. Nor is anything said if a mutating policy or
`kustomize-mutating-webhook` adds variables. The fix hands the variable down from the parent, takes the near spelling
or, in a script, escapes the variable.

If a cluster lacks a variable that another cluster sets, or that the change removes, all its uses are one finding. That
stands in the file which should set it. An ignore comment counts there, or at a use.

Bad:

    @@ clusters/prod/apps.yaml
     spec:
    +  postBuild: {substitute: {REGION: north}}

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      url: https://${REGOIN}.example.com  # <- warning, fixable

Good:

    @@ apps/settings.yaml
    -  url: https://${REGOIN}.example.com
    +  url: https://${REGION}.example.com
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import append_entries
from bot.core.flux.build.result import Printed
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.installation import Installation
from bot.core.flux.objects import Kustomization, Object
from bot.core.flux.variables.envsubst import Use, uses_in
from bot.core.flux.variables.gather import holders_of
from bot.core.flux.variables.writers import has_other_writer, writers_in
from bot.core.memo import once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.rules.finding import Consequence, Effect, Finding, Lack, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.variables.definitions import Definitions, key_in
from bot.core.rules.variables.templates import escape, followers, written_uses
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.values import Field
from bot.core.suggest import closest

_STRICT_BY_DEFAULT = (2, 9)


class _Unset(Struct, frozen=True, eq=False, dict=True):
    """One variable in one string of an object."""

    name: str
    rendered: Object
    field: Field
    template: str
    fails: bool
    fleet: Fleet

    @cached_property
    def place(self) -> Location | None:
        return self.fleet.locate.written(self.rendered, self.field)

    @cached_property
    def spans(self) -> list[Span]:
        return [span for use, span in written_uses(self.place) if use.name == self.name and not use.has_default]

    @property
    def is_in_script(self) -> bool:
        return len(self.template.split()) > 1 or not {"command", "args"}.isdisjoint(self.field)

    @property
    def is_set_by_script(self) -> bool:
        return _sets(self.template, self.name)

    @property
    def is_set_in_parent(self) -> bool:
        """Not from a Secret, whose value would then stand in a Flux Kustomization for all to read."""
        declaration = self.rendered.owner.declaration
        variable = declaration.owner.variables.get(self.name) if isinstance(declaration, Object) else None
        return bool(variable and variable.field and not variable.is_from_secret)

    @property
    def near(self) -> str:
        """A variable that is set, and is spelt nearly the same."""
        return "" if self.is_set_by_script else _near(self.name, tuple(self.rendered.owner.variables))


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    objects = (each for each in cluster.objects if not each.owner.has_unseen_variables)
    return _findings([use for each in objects for use in _unset_in(each, cluster, fleet)], cluster, fleet, base)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    """An empty ConfigMap or Secret of variables is taken to be filled in the cluster, unless the change empties it."""
    cluster, fleet = change.after.cluster, change.after.fleet
    earlier = {
        each: old
        for each in cluster.kustomizations
        if each.has_unseen_variables and (old := change.before.owner_like(each)) and not old.has_unseen_variables
    }
    if not earlier:
        return
    writers = writers_in(cluster.objects)
    complete = {each.reference for each in cluster.objects if not each.in_doubt and not has_other_writer(each, writers)}
    emptied = {each for each in earlier if complete.issuperset(holders_of(each))}
    uses = (use for each in cluster.objects if each.owner in emptied for use in _unset_in(each, cluster, fleet))
    lost = [use for use in uses if use.name in earlier[use.rendered.owner].variables]
    for finding in _findings(lost, cluster, fleet, change.before.fleet):
        yield finding.doubted(msg("something outside Git may fill it in") if finding.fails else None)


def _unset_in(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[_Unset]:
    variables = rendered.owner.variables
    if _names_without_default(rendered.printed) <= variables.keys():
        return
    if rendered.in_doubt or not rendered.is_applied or not rendered.is_substituted:
        return
    for field, template in rendered.templates():
        fails: dict[str, bool] = defaultdict(bool)
        for use in uses_in(template):
            if use.name and not use.has_default and use.name not in variables:
                fails[use.name] |= _is_strict(cluster.installation, use)
        is_prose = rendered.kind == "CustomResourceDefinition" and field[-1] == "description"
        for name in fails:
            if fails[name] or not is_prose:  # Flux's own CRDs mention `${var}`
                yield _Unset(name, rendered, field, template, fails[name], fleet)


@once_for_each
def _names_without_default(printed: Printed) -> frozenset[str]:
    """Searching the printed text is much quicker than walking the object."""
    return frozenset(re.findall(r"\$\{#?(\w+)\b(?!=|:[-=?+])", printed.text))


def _findings(unset: list[_Unset], cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    if not unset:
        return
    definitions, alike = Definitions(cluster, fleet, base), defaultdict(list)
    for each in unset:
        owner = each.rendered.owner
        alike[each.name, tuple(holders_of(owner)) or owner, each.is_set_by_script].append(each)
    for uses in alike.values():
        found = [_at_use(each, cluster) for each in uses]
        yield from found if uses[0].is_set_by_script else _at_definition(found, uses, definitions, cluster)


def _at_use(use: _Unset, cluster: Cluster) -> Finding:
    name, rendered, owner = use.name, use.rendered, use.rendered.owner

    def fixes() -> tuple[Fix, ...]:
        users = followers(rendered, cluster)
        respelt = [Edit(span.path, span.end - len(name), span.end, use.near) for span in use.spans if use.near]
        escaped = escape(rendered, use.spans, users) if use.is_in_script else ()
        handed = _handed_down(use, cluster)
        return handed + fix_of(msg("write {}", use.near), *respelt, changes=[rendered, *users]) + escaped

    remark = cluster.installation.releases.flux.remark
    empty = msg("Flux will replace {} with empty text", f"${{{name}}}")
    return Finding(
        Consequence.FAILURE if use.fails else Consequence.MISTAKE,
        msg("the variable {} is not set in Flux Kustomization {}", name, owner.name),
        lambda: use.spans[0] if use.spans else span_of(use.place, rendered),
        owner,
        rendered.id,
        f"{stable_field(rendered.data, use.field)}/{name}",
        outcome=msg("Flux will fail to build Kustomization {}", owner.id) if use.fails else empty,
        flux_says=f'variable substitution failed: variable not set (strict mode): "{name}"' if use.fails else "",
        notes=(remark if use.fails else msg("Flux 2.9 and later refuse a variable that is not set; {}", remark),),
        help=msg("{}; if it is not meant for Flux, write {}", _set_it(name, owner), f"$${{{name}}}"),
        lack=Lack(msg("the variable {}", name), partial(_file_that_sets, name, owner.id)),
        fixes=fixes if use.is_in_script or use.near or use.is_set_in_parent else (),
        effects=(Effect(rendered.id, lambda: span_of(use.place, rendered)),),
    )


def _set_it(name: str, owner: Kustomization) -> Message:
    where = msg("under {} in {}", "postBuild.substitute", source_file_of(owner))
    if sources := [each.name for each in holders_of(owner)]:
        where = msg("in {} or {}", listing(sources), where)
    return msg("set {} {}, or give it a default as in {}", name, where, f"${{{name}:=value}}")


def _file_that_sets(name: str, owner_id: str, cluster: Cluster) -> str:
    owner = next((each for each in cluster.kustomizations if each.id == owner_id), None)
    variable = owner.variables.get(name) if owner else None
    return source_file_of(variable.holder or owner) if owner and variable and variable.field else ""


def _handed_down(use: _Unset, cluster: Cluster) -> tuple[Fix, ...]:
    name, owner = use.name, use.rendered.owner
    if not isinstance(child := owner.declaration, Object) or not use.is_set_in_parent or use.is_set_by_script:
        return ()
    entry, post_build = {name: f"${{{name}}}"}, use.fleet.locate.written(child, ("spec", "postBuild"))
    if post_build is None:
        return ()
    substitute = post_build.child("substitute")
    edit = append_entries(substitute, entry) if substitute else append_entries(post_build, {"substitute": entry})
    edited = [each for each in cluster.objects if each.owner is owner and f"${{{name}" in each.printed.text]
    users = [user for each in edited for user in followers(each, cluster)]
    return fix_of(
        msg("pass {} on from Kustomization {}", name, child.owner.name), edit, changes=[child, *edited, *users]
    )


def _at_definition(
    found: list[Finding], uses: list[_Unset], definitions: Definitions, cluster: Cluster
) -> Iterable[Finding]:
    """Moves the findings to the file that lacks the variable, where that is the likelier mistake.

    Each keeps its identity, so the baseline still tells a new use from an old one.
    """
    name, near, owner = uses[0].name, uses[0].near, uses[0].rendered.owner
    paths = sorted({source_file_of(each.rendered) for each in uses})
    # A single use, or the only one that the change writes, is the better line unless the change edits the variables.
    is_single = len(paths) == 1 or sum(map(definitions.is_changed, paths)) == 1
    if (file := definitions.file_that_lacks(name, owner, only_changed=is_single)) is None:
        return found
    if len(paths) == 1 and all(definitions.is_changed(each.span.path) for each in found):
        return found
    typo = key_in(file, near) if near and not definitions.is_in_a_copy(near, file) else None
    if typo and any(f"${{{near}" in each.printed.text for each in cluster.objects):
        return found  # the variable was renamed, and these uses were forgotten
    span = typo or definitions.place_in(file, owner)
    fixes = cache(partial(_handed_down, uses[0], cluster)) if uses[0].is_set_in_parent else ()
    fixes = cache(partial(_renamed_key, typo, uses, definitions.holders(owner), cluster)) if typo else fixes
    note, removed = msg("it is used in {}", listing(paths)), None if typo else definitions.removal_of(name, file)
    advice = msg("keep {}, or stop using it", name) if removed else msg("set {} in {}", name, file.path)
    return (
        replace(each.noted(note), place=span, removed=removed, group_key=name, help=advice, fixes=fixes)
        for each in found
    )


def _renamed_key(typo: Span, uses: list[_Unset], holders: list[Object], cluster: Cluster) -> tuple[Fix, ...]:
    name, edited = uses[0].name, {*holders, *(each.rendered for each in uses)}
    users = [user for each in edited for user in followers(each, cluster)]
    return fix_of(msg("write {}", name), Edit(typo.path, typo.start, typo.end, name), changes=[*edited, *users])


@lru_cache(maxsize=256)  # a dashboard is slow to search, and many clusters have the same one
def _sets(script: str, name: str) -> bool:
    return re.search(rf"\b{name}=|\b(for|read) +(-\w +)*{name}\b", script) is not None


@lru_cache(maxsize=1024)
def _near(name: str, known: tuple[str, ...]) -> str:
    swapped = (each for each in known if len(name) > 2 and sorted(each.lower()) == sorted(name.lower()))
    return closest(name, known, 0.8) or next(swapped, "")


def _is_strict(installation: Installation, use: Use) -> bool:
    gate = installation.gate("kustomize-controller", "StrictPostBuildSubstitutions")
    if installation.releases.flux.oldest >= _STRICT_BY_DEFAULT:
        return gate is not False
    return gate is True and not use.operator  # before 2.9, the gate covered only the plain form


RULE = Rule(
    "unset-variable",
    msg("Flux replaces each {} with a value from {}, even inside a shell script.", "${NAME}", "postBuild"),
    cluster_with_base=check,
    change=check_change,
    beyond_example=("error",),
)
