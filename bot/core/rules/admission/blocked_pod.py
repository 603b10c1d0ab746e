"""A bare Pod is applied together with its ServiceAccount. The Pod is refused first, so the account is never created.

Flux writes nothing until the dry run of every object passes, and a Pod's fails while its account does not exist. So
an account in the same Kustomization, or in one that comes after it, never arrives. It is an error if the change adds
the account and its use. Otherwise it is a warning, since a cluster that has the account already is not affected.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: toolbox, namespace: default}

    # apps/toolbox.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: toolbox, namespace: default}
    spec:
      serviceAccountName: toolbox  # <- error
      containers: [{name: toolbox, image: "example.com/toolbox:1"}]

Good:

    # apps/toolbox.yaml
    apiVersion: batch/v1
    kind: Job
    metadata: {name: toolbox, namespace: default}
    spec:
      template:
        spec:
          serviceAccountName: toolbox
          restartPolicy: Never
          containers: [{name: toolbox, image: "example.com/toolbox:1"}]
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import MadeObject, Object
from bot.core.message import msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.flux_objects import comes_after
from bot.core.model.inventory import Presence, inventory_of, is_applied_here
from bot.core.model.key import ObjectKey
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, text_at


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    # Helm applies one kind after another, with no dry run.
    pods = [it for it in inventory.of_kind("", "Pod") if is_applied_here(it) and not isinstance(it, MadeObject)]
    if not pods or "custom-apply-stage-kinds" in cluster.installation.flags.get("kustomize-controller", ()):
        return
    owners = {each.id: each for each in cluster.kustomizations}
    for pod in pods:
        field = "spec", "serviceAccountName" if text_at(pod.data, "spec", "serviceAccountName") else "serviceAccount"
        key = inventory.key_for("", "ServiceAccount", pod.namespace, text_at(pod.data, *field))
        accounts = inventory.copies(key) if key.name != "default" else []
        if not accounts or not all(is_applied_here(it) and comes_after(it.owner, pod.owner, owners) for it in accounts):
            continue
        account, change = accounts[0], base and cluster_changes(fleet, base).get(cluster.name)
        is_new = change and _is_surely_absent(key, pod, field, change)
        yield Finding(
            Consequence.FAILURE,
            msg("{} needs {}, which Flux does not create before it", pod.title, account.title),
            at_field(pod, field, fleet),
            pod.owner,
            pod.id,
            key.name,
            flux_says=f"{pod.reference} dry-run failed (Forbidden): error looking up service account "
            f'{key.namespace}/{key.name}: serviceaccount "{key.name}" not found',
            notes=(msg("Flux tries every object in a dry run first, and creates nothing if one fails"),),
            help=msg("run it as a Job or a Deployment, or apply the account from a Kustomization that comes first"),
        ).doubted(None if is_new else msg("a cluster that has the account already is not affected"))


def _is_surely_absent(account: ObjectKey, pod: Object, field: Field, change: ClusterChange) -> bool:
    """If the base has the pod with that account, it may have been made outside Git."""
    old, before = change.earlier(pod), change.before
    if change.doubt or (old and text_at(old.data, *field) == account.name):
        return False
    return before.inventory.look_up(account, before.fleet.tree).presence is Presence.ABSENT


RULE = Rule(
    "blocked-pod",
    msg("A Pod is refused until its ServiceAccount exists, and one refusal stops the whole Kustomization."),
    cluster_with_base=check,
)
