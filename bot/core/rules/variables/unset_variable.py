"""An object uses a variable that its Flux Kustomization does not set.

From Flux 2.9 substitution is strict, and this fails the build; before, the variable becomes empty text. So it is an
error where the cluster runs 2.9 or later, turns `StrictPostBuildSubstitutions` on, or where the empty text
breaks the object, and otherwise a warning. Nothing is said if a source of variables lies outside Git, or is empty for a
controller to fill; a change that empties one is warned. The fix takes the near spelling or, in a script, escapes the
variable.

Bad:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./apps
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      postBuild: {substitute: {REGION: north}}

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      url: https://${REGOIN}.example.com  # <- warning, fixable

Good:

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      url: https://${REGION}.example.com
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.installation import Installation
from bot.core.flux.objects import Object
from bot.core.flux.variables.envsubst import Use, uses_in
from bot.core.flux.variables.gather import holders_of
from bot.core.flux.variables.writers import has_other_writer, writers_in
from bot.core.kube.schemas.spelling import closest
from bot.core.message import msg
from bot.core.model.counterparts import counterparts
from bot.core.rules.finding import Consequence, Finding, fix_of, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.rules.variables.support.templates import escape, followers, written_uses
from bot.core.source.edits import Edit

_STRICT_BY_DEFAULT = (2, 9)


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    if not rendered.owner.has_unseen_variables:
        yield from _unset(rendered, cluster, fleet)


def check_change(head: Fleet, base: Fleet) -> Iterator[Finding]:
    """An empty object of variables is taken to be filled in the cluster. One that a change empties hardly is."""
    for old, new in counterparts(head, base):
        if not old or not new:
            continue
        settled = {each.id: each for each in old.kustomizations if not each.has_unseen_variables}
        if not (opened := [each for each in new.kustomizations if each.has_unseen_variables and each.id in settled]):
            continue
        writers = writers_in(new.objects)
        whole = {each.reference for each in new.objects if not each.in_doubt and not has_other_writer(each, writers)}
        emptied = {each for each in opened if whole.issuperset(holders_of(each))}
        for rendered in (each for each in new.objects if each.owner in emptied):
            for finding in _unset(rendered, new, head, among=settled[rendered.owner.id].variables):
                yield replace(finding, consequence=Consequence.MISTAKE, outcome=None)


def _unset(rendered: Object, cluster: Cluster, fleet: Fleet, among: Container[str] | None = None) -> Iterator[Finding]:
    owner = rendered.owner
    if "${" not in rendered.printed.text or not rendered.is_substituted:
        return
    for field, template in rendered.templates():
        unset = [
            use for use in uses_in(template) if use.name and not use.has_default and use.name not in owner.variables
        ]
        for name in dict.fromkeys(use.name for use in unset if among is None or use.name in among):
            fails = any(_is_strict(cluster.installation, use) for use in unset if use.name == name)
            if not fails and rendered.kind == "CustomResourceDefinition" and field[-1] == "description":
                continue  # Flux's own CRDs mention `${var}`
            place = fleet.locate.written(rendered, field)
            spans = [span for use, span in written_uses(place) if use.name == name and not use.has_default]
            users = followers(rendered, cluster)
            is_the_shells = re.search(rf"\b{name}=|\b(for|read) +(-\w +)*{name}\b", template)
            meant = "" if is_the_shells else _near(name, list(owner.variables))
            respelt = [Edit(span.path, span.end - len(name), span.end, meant) for span in spans if meant]
            is_script = len(template.split()) > 1 or not {"command", "args"}.isdisjoint(field)
            yield Finding(
                Consequence.FAILURE if fails else Consequence.MISTAKE,
                msg("the variable {} is not set in Kustomization {}", name, owner.name),
                spans[0] if spans else span_of(place, rendered),
                owner,
                rendered.id,
                f"{stable_field(rendered.data, field)}/{name}",
                label=None if fails else msg("it becomes empty text; from Flux 2.9 it fails the build"),
                outcome=msg("Flux will fail to build Kustomization {}", owner.id) if fails else None,
                flux_says=f'variable substitution failed: variable not set (strict mode): "{name}"' if fails else "",
                notes=(cluster.installation.releases.flux.remark,),
                help=msg(
                    "set it, give it a default as in {}, or write {} to keep it from Flux", "${NAME:=value}", "$${"
                ),
                fixes=fix_of(msg("write {}", meant), *respelt, changes=[rendered, *users])
                + (escape(rendered, spans, users) if is_script else ()),
                explains=(span_of(place, rendered),),
            )


def _near(name: str, known: list[str]) -> str:
    swapped = (each for each in known if len(name) > 2 and sorted(each.lower()) == sorted(name.lower()))
    return closest(name, known, 0.8) or next(swapped, "")


def _is_strict(installation: Installation, use: Use) -> bool:
    gate = installation.gate("kustomize-controller", "StrictPostBuildSubstitutions")
    if installation.releases.flux.oldest >= _STRICT_BY_DEFAULT:
        return gate is not False
    return gate is True and not use.operator  # it once covered only the plain form


RULE = Rule(
    "unset-variable",
    msg("Flux knows only the variables of {}, not those of a shell or a parent.", "postBuild"),
    object=check,
    fleet_change=check_change,
)
