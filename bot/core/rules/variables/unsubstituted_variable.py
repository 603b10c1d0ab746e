"""An object uses a variable that the cluster defines, but its own Flux Kustomization has no `postBuild`.

Children inherit no variables, so `${DOMAIN}` reaches the API server as it stands. It is an error where the server
refuses that text, and otherwise a warning. Scripts and other texts of several words are left alone. The fix copies
`postBuild` from a Kustomization that has the variable.

Bad:

    # clusters/prod/edge.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: edge, namespace: flux-system}
    spec:
      interval: 10m
      path: ./edge
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      postBuild: {substitute: {REGION: north}}

    # edge/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: edge, namespace: default}

    # apps/settings.yaml
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: default}
    data:
      region: ${REGION}  # <- warning, fixable

Good:

    @@ clusters/prod/apps.yaml
       sourceRef: {kind: GitRepository, name: flux-system}
    +  postBuild:
    +    substitute:
    +      REGION: north
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import add_setting, written_setting
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization, Object
from bot.core.flux.variables.envsubst import uses_in
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.variables.templates import finding_at_use
from bot.core.source.values import Field

_MOST_MISTAKES = 5


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    found = list(_uses(cluster, fleet))
    if (count := len({finding.owner for finding in found})) <= _MOST_MISTAKES:
        yield from found
    else:  # with so many, it is probably meant
        note = msg("{} Kustomizations are like this; if a webhook gives them variables, all is well", count)
        yield replace(found[0], notes=(note,), fixes=())


def _uses(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    setters = {name: owner for owner in reversed(cluster.kustomizations) for name in owner.variables}
    for rendered in cluster.objects if setters else ():
        owner = rendered.owner
        if "postBuild" in owner.spec or owner.is_assumed or rendered.in_doubt or not rendered.is_applied:
            continue
        for field, template in rendered.templates():
            name = next((use.name for use in uses_in(template) if use.name in setters), None)
            is_script = len(template.split()) > 1
            is_exempt = rendered.switch("substitute") - {""} or _is_for_a_child(rendered, field)
            if name and not is_script and not is_exempt:
                use, setter = f"${{{name}}}", setters[name]
                message = msg("{} is not replaced, since Flux Kustomization {} has no {}", use, owner.name, "postBuild")
                finding = finding_at_use(Consequence.MISTAKE, message, rendered, field, fleet)
                note = msg("Kustomization {} sets it, but only for its own objects", setter.name)
                yield replace(
                    finding.noted(note),
                    outcome=msg("{} will be deployed with the literal text {}", rendered.title, use),
                    help=msg("add a {} that sets {} in {}", "spec.postBuild", name, source_file_of(owner)),
                    fixes=partial(_copy_post_build, setter, owner, cluster, fleet),
                )


def _is_for_a_child(rendered: Object, field: Field) -> bool:
    """Text that a Flux Kustomization hands to its build is substituted there."""
    return rendered.is_flux_kustomization and field[:1] == ("spec",) and field[1:2] not in (("path",), ("postBuild",))


def _copy_post_build(setter: Kustomization, owner: Kustomization, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    if not isinstance(owner.declaration, Object):
        return ()
    edit = add_setting(owner.declaration, "postBuild", written_setting(setter, "postBuild"), fleet)
    users = [each for each in cluster.objects if each.owner is owner and "${" in each.printed.text]
    title = msg("give Kustomization {} the {} of {}", owner.name, "postBuild", setter.name)
    return fix_of(title, edit, changes=[owner.declaration, *users])


RULE = Rule(
    "unsubstituted-variable",
    msg("Each Flux Kustomization replaces only the variables that it sets itself, and inherits none."),
    cluster=check,
)
