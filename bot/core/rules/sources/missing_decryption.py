"""A Flux Kustomization applies an object that SOPS encrypted, and has no `spec.decryption`.

A child does not inherit its parent's. Flux refuses a Secret whose `data` is encrypted, and the API server refuses the
`sops` field of most custom resources. With `stringData`, in a ConfigMap or in a generated Secret, the ciphertext is
applied without a word, which is a warning. The fix copies the `decryption` of the Kustomizations in its namespace.
Where none has one, it names the Secret `sops-age` or `sops-gpg`, as Flux's guide does.

Bad:

    # apps/token.yaml
    apiVersion: v1
    kind: Secret
    metadata: {name: token, namespace: default}
    data:
      token: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]
    sops:
      age: [{recipient: age1example}]
      mac: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]

    @@ clusters/prod/apps.yaml
    -spec:
    +spec:  # <- error, fixable

Good:

    @@ clusters/prod/apps.yaml
       sourceRef: {kind: GitRepository, name: flux-system}
    +  decryption:
    +    provider: sops
    +    secretRef:
    +      name: sops-age
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import add_setting, written_setting
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Kustomization, Object
from bot.core.memo import grouped
from bot.core.message import listing, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.violations import violations_of
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.installed import doubt_about_flux
from bot.core.rules.shared.sops import SOPS, lacks_decryption
from bot.core.source.values import leaves, mapping_at, text_at, value_at

# What Flux's guide calls the Secret for each sort of key.
_USUAL_KEYS = {"age": "sops-age", "pgp": "sops-gpg"}


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner, objects in grouped(filter(lacks_decryption, cluster.objects), lambda each: each.owner).items():
        yield from _findings(owner, objects, cluster, fleet)


def _findings(owner: Kustomization, objects: list[Object], cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    said = {each: _refusal(each, cluster) for each in objects}
    objects = sorted(objects, key=lambda each: not said[each])
    files = msg("SOPS encrypted {}", listing(dict.fromkeys(map(source_file_of, objects))))
    place = cache(lambda: span_of(fleet.locate.spec(owner, ("spec",)), owner))
    fixes = cache(partial(_with_decryption, owner, objects[0], cluster, fleet))
    # The FluxInstance may add `decryption` to the root by a patch in Helm values that preflux did not read.
    doubt = doubt_about_flux(cluster) if owner.is_root and cluster.installation.declared else None
    for each in objects:
        outcome = msg("Flux will deploy the ciphertext of {} as if it were the value", each.title)
        yield Finding(
            Consequence.FAILURE if said[each] else Consequence.MISTAKE,
            msg("Flux Kustomization {} has no {}, but {} is encrypted", owner.name, "decryption", each.title),
            place,
            owner,
            each.id,
            flux_says=said[each],
            outcome=None if said[each] else outcome,
            notes=(files,),
            help=msg("add {} with {} to it, in {}", "spec.decryption", "provider: sops", source_file_of(owner)),
            fixes=fixes,
        ).doubted(doubt)


def _refusal(rendered: Object, cluster: Cluster) -> str:
    """What Flux says. Empty if it applies the ciphertext."""
    values = leaves(mapping_at(rendered.printed.data, "data"))
    is_secret = (rendered.api_version, rendered.kind) == ("v1", "Secret")
    # Normalisation drops `sops` before Flux looks for it, unless `data` is not base64.
    if is_secret and any(text_at(value).startswith("ENC[") for _, value in values):
        needs = "configuring decryption is required for this secret to be reconciled"
        return f"{rendered.reference} is SOPS encrypted, {needs}"
    refusals = (each.flux_says for each in violations_of(rendered, cluster) if each.field == SOPS and each.certain)
    return next(refusals, "")


def _with_decryption(owner: Kustomization, encrypted: Object, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    """The key's Secret must be in the Kustomization's own namespace."""
    siblings = (each for each in cluster.kustomizations if each.namespace == owner.namespace)
    known = [settings for each in siblings if (settings := written_setting(each, "decryption"))]
    title = msg("decrypt as the other Kustomizations do")
    if not known:
        names = [name for sort, name in _USUAL_KEYS.items() if value_at(encrypted.data, *SOPS, sort)]
        known = [{"provider": "sops", "secretRef": {"name": name}} for name in names]
        title = msg("decrypt with the key in the Secret {}", listing(names))
    if not isinstance(owner.declaration, Object) or not known or any(each != known[0] for each in known):
        return ()
    edit = add_setting(owner.declaration, "decryption", known[0], fleet)
    changes = [owner.declaration, *inventory_of(cluster).below(owner.declaration)]
    return fix_of(title, edit, changes=changes)


RULE = Rule(
    "missing-decryption",
    msg("Flux decrypts only for a Flux Kustomization that asks for it; none inherits that from another."),
    cluster=check,
)
