"""A Flux object names a Secret of the repository that lacks the keys which Flux reads from it.

SOPS leaves keys readable, and an ExternalSecret or SealedSecret often states them. The rule covers a `kubeConfig`, a
key for decryption, the logins, certificates, proxies and signing keys of sources, a Receiver's token and a Provider's
address. A pull secret must have the type `kubernetes.io/dockerconfigjson`. It is a warning where Flux goes on without
the credential, or only a notification is lost. A Secret that may gain keys in the cluster is not judged. The facts come
from the source of Flux's controllers.

Bad:

    # apps/hook.yaml
    apiVersion: v1
    kind: Secret
    metadata: {name: hook, namespace: default}
    stringData: {Token: abcdefgh}
    ---
    apiVersion: notification.toolkit.fluxcd.io/v1
    kind: Receiver
    metadata: {name: hook, namespace: default}
    spec:
      type: github
      secretRef: {name: hook}  # <- error
      resources: [{kind: GitRepository, name: flux-system, namespace: flux-system}]

Good:

    @@ apps/hook.yaml
    -stringData: {Token: abcdefgh}
    +stringData: {token: abcdefgh}
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from fnmatch import filter as matching
from functools import partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import set_field
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.misspelt import misread_field
from bot.core.flux.objects import Object
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import Inventory, inventory_of, is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.rules.sources.support.secret_keys import NEEDS, Need
from bot.core.source.values import Data, Field, holds_unknown, mapping_at, text_at, value_at
from bot.core.suggest import closest


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    for kind, needs in NEEDS.items():
        for holder in inventory.by_kind.get(kind, ()):
            spec = mapping_at(holder.data, "spec")
            stated = [each for each in needs if each.field[0] in spec]
            if stated and holder.group.endswith(".toolkit.fluxcd.io") and is_applied_here(holder):
                # Of several faults in one Secret, Flux stops at the first.
                found = filter(None, (_unmet(each, holder, inventory, fleet) for each in reversed(stated)))
                yield from {each.field: each for each in found}.values()


def _unmet(need: Need, holder: Object, inventory: Inventory, fleet: Fleet) -> Finding | None:
    spec, ref = mapping_at(holder.data, "spec"), ("spec", *need.field)
    if not (name := text_at(holder.data, *ref, "name")):
        return None
    key, chosen = inventory.key_for("", "Secret", holder.namespace, name), text_at(holder.data, *ref, "key")
    need = need._replace(keys=chosen) if chosen else need
    # It is slow to learn whether something adds keys, and that matters only if the written ones are not enough.
    if (secret := inventory.get(key)) and not _what_is_lacking(need, spec, _written_keys(secret), secret):
        return None
    if (keys := inventory.keys_of(key)) is None or not (problem := _what_is_lacking(need, spec, keys, secret)):
        return None
    if holds_unknown([value_at(holder.data, *ref), spec.get("provider"), spec.get("type")]) or misread_field(holder):
        return None
    # Flux ignores other unknown keys, but refuses a GitHub App's keys without `provider: github`.
    if need.outcome and holder.kind == "GitRepository" and "githubAppID" in keys:
        need, problem = need._replace(outcome=""), msg("holds a GitHub App, and that needs {}", "provider: github")
    maker = inventory.source_of(key)
    outcome = msg(need.outcome or "{} will never become ready", holder.title)
    return Finding(
        Consequence.MISTAKE if need.outcome else Consequence.NOT_READY,
        msg("{} reads the Secret {}, which {}", holder.title, key.name, problem),
        at_field(holder, (*ref, "key" if chosen else "name"), fleet),
        holder.owner,
        holder.id,
        ".".join(need.field),
        outcome=outcome,
        notes=(msg("its keys are {}", listing(sorted(keys))),) if maker else (),
        help=msg("correct the Secret{}, or name another", msg(" in {}", source_file_of(maker)) if maker else msg("")),
        fixes=partial(_other_key, holder, (*ref, "key"), keys, fleet) if need.field[0] == "kubeConfig" else (),
    )


def _written_keys(secret: Object) -> set[str]:
    return {*mapping_at(secret.data, "data"), *mapping_at(secret.data, "stringData")}


def _what_is_lacking(need: Need, spec: Data, keys: Set[str], secret: Object | None) -> Message | None:
    if not need.when(spec, keys):
        return None
    choices = [each.split() for each in need.keys.split("|")]
    if not any(all(matching(keys, wanted) for wanted in each) for each in choices):
        return msg("lacks {}", _either(choices, keys))
    if need.types and secret and secret.data.get("type") not in need.types:
        return None if holds_unknown(secret.data.get("type")) else msg("lacks {}", f"type: {need.types[0]}")
    return None


def _either(choices: list[list[str]], keys: Set[str]) -> Message:
    """The keys missing from the first choice that the Secret has in part, or else those of the first two choices."""
    partly_met = [each for each in choices if any(matching(keys, wanted) for wanted in each)]
    first, *rest = (
        listing(wanted for wanted in each if not matching(keys, wanted)) for each in partly_met[:1] or choices[:2]
    )
    return msg("{}, or else {}", first, *rest) if rest else first


def _other_key(holder: Object, field: Field, keys: Set[str], fleet: Fleet) -> tuple[Fix, ...]:
    meant = min(keys) if len(keys) == 1 else closest(text_at(holder.data, *field) or "kubeconfig", keys)
    return fix_of(msg("read {}", meant), set_field(holder, field, meant, fleet), changes=[holder]) if meant else ()


RULE = Rule(
    "unusable-secret",
    msg("Flux reads each credential from a key with a fixed name."),
    cluster=check,
    beyond_example=("fix",),
)
