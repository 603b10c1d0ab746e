"""An object's name has an underscore, which Kubernetes accepts and Flux up to 2.8 cannot handle.

This hits RBAC objects and a few other kinds. They are applied, but the Kustomization never becomes ready, and prunes
nothing. It is an error where the cluster runs Flux 2.8 or older, and a warning where it only may.

Once such a name is in the inventory, a rename does not clear it. The way out: stop kustomize-controller (scale it to
zero), remove the Kustomization's finalizer and delete it, start the controller again, and recreate the Kustomization.

Bad:

    # apps/role.yaml
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: log_reader}  # <- warning, fixable

Good:

    @@ apps/role.yaml
    -metadata: {name: log_reader}
    +metadata: {name: log-reader}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.fixes.rename import Renaming
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.values import text_at

_FIRST_TOLERANT = (2, 9)
_RBAC = "rbac.authorization.k8s.io"
_OTHER_KINDS = {("policy", "PodDisruptionBudget"), ("certificates.k8s.io", "CertificateSigningRequest"), ("", "Event")}


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    if rendered.group != _RBAC and (rendered.group, rendered.kind) not in _OTHER_KINDS:
        return
    name, runs = text_at(rendered.data, "metadata", "name"), cluster.installation.releases.flux
    # The inventory writes `:` as `__`, and reads every pair back.
    stored = name.replace(":", "__") if rendered.group == _RBAC else name
    if "_" not in stored.replace("__", "") or runs.oldest >= _FIRST_TOLERANT:
        return
    is_old = runs.is_before(_FIRST_TOLERANT)
    yield Finding(
        Consequence.FAILURE,
        msg("{} has an underscore in its name, which Flux before 2.9 cannot handle", rendered.title),
        lambda: span_of(fleet.locate.field(rendered, ("metadata", "name"), re.compile("_").search), rendered),
        rendered.owner,
        rendered.id,
        outcome=msg("Kustomization {} will never become ready", rendered.owner.id),
        flux_says=f"too many fields within: {stored}_{rendered.group}",
        notes=(runs.remark,) if is_old else (),
        doubts=() if is_old else (runs.remark,),
        help=msg("use {} in place of {}", "-", "_"),
        fixes=Renaming(rendered, lambda text: text.replace("_", "-"), cluster, fleet).fixes,
    )


RULE = Rule(
    "unreadable-name",
    msg(
        "Flux records what it applies, and separates the parts of each record with underscores."
        " If this name is merged, a rename will not clear it:"
        " stop kustomize-controller, delete the Kustomization without its finalizer, start it again, and recreate it."
    ),
    manifest=check,
    beyond_example=("error",),
)
