"""A Flux Kustomization applies an object that SOPS encrypted, and has no `spec.decryption`.

A child does not inherit its parent's. Flux refuses a Secret whose `data` is encrypted, and the API server refuses the
`sops` field of most custom resources. With `stringData`, in a ConfigMap or in a generated Secret, the ciphertext is
applied without a word, which is a warning. The fix copies the `decryption` of the Kustomizations in its namespace.

Bad:

    # apps/token.yaml
    apiVersion: v1
    kind: Secret
    metadata: {name: token, namespace: default}
    data:
      token: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]
    sops:
      mac: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]

Good:

    # clusters/prod/apps.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: apps, namespace: flux-system}
    spec:
      interval: 10m
      path: ./apps
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}
      decryption:
        provider: sops
        secretRef: {name: sops-age}
"""

from __future__ import annotations

import base64
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, Object
from bot.core.prose import listing, say
from bot.core.rules.references.census import census_of
from bot.core.rules.references.edits import append_entries
from bot.core.rules.rule import ClusterRule, Finding, Fix, fix_of, span_of
from bot.core.source.text import Span
from bot.core.source.values import leaves, mapping_at, text_at, value_at
from bot.core.source.yaml_edits import last_line

_CIPHERTEXT = "ENC[AES256_GCM,"


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    sealed: dict[Kustomization, list[Object]] = defaultdict(list)
    for each in cluster.objects:
        if not (each.owner.spec.get("decryption") or each.owner.is_assumed) and _needs_decryption(each):
            sealed[each.owner].append(each)
    for owner, objects in sealed.items():
        objects.sort(key=lambda each: not _is_refused(each))
        place = fleet.locate.spec(owner, ("spec",))
        homes = listing(dict.fromkeys(map(home_of, objects)))
        fixes = _copied_from_a_sibling(owner, cluster, fleet)
        for each in objects:
            said = f"{each.reference} is SOPS encrypted, configuring decryption is required for this secret to be "
            silent = () if _is_refused(each) else (say("Flux applies the ciphertext as if it were the value"),)
            yield Finding(
                "error" if _is_refused(each) else "warning",
                say("Kustomization {} has no {}, but {} is encrypted", owner.name, "decryption", each.title),
                span_of(place, owner),
                owner,
                each.id,
                flux_says=said + "reconciled" if _is_refused(each) else "",
                notes=(say("SOPS encrypted {}", homes), *(silent if each.api_version == "v1" else ())),
                help=say("add {} with {}; a child does not inherit it", "spec.decryption", "provider: sops"),
                fixes=fixes,
                explains=_sops_field(each, fleet),
            )


def _needs_decryption(rendered: Object) -> bool:
    opt_out = text_at(rendered.data, "metadata", "annotations", f"{FLUX_KUSTOMIZE}/decrypt").lower() == "disabled"
    # A SopsSecret and its kin are decrypted by an operator of their own.
    if rendered.in_doubt or opt_out or not rendered.is_applied or "sops" in rendered.kind.lower():
        return False
    if rendered.kind == "Secret" and rendered.printed.generated_in:
        return any(map(_holds_ciphertext, mapping_at(rendered.printed.data, "data").values()))
    return bool(value_at(rendered.data, "sops", "mac"))


def _holds_ciphertext(encoded: object) -> bool:
    with suppress(ValueError):
        return _CIPHERTEXT.encode() in base64.b64decode(str(encoded))
    return False


def _is_refused(rendered: Object) -> bool:
    """Normalisation drops `sops` before Flux looks for it, unless `data` is not base64."""
    values = leaves(mapping_at(rendered.printed.data, "data"))
    is_secret = (rendered.api_version, rendered.kind) == ("v1", "Secret")
    return is_secret and any(text_at(value).startswith("ENC[") for _, value in values)


def _sops_field(rendered: Object, fleet: Fleet) -> tuple[Span, ...]:
    """The schema check reports its key as unknown, or its first lines as wrongly indented."""
    place = fleet.locate.written(rendered, ("sops",)) if "sops" in rendered.data else None
    if place is None:
        return ()
    lines = range(place.line, last_line(place.file, place.node) + 1)
    return place.key_span, *(replace(place.key_span, end=place.file.text.end_of(line)) for line in lines)


def _copied_from_a_sibling(owner: Kustomization, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    """The key's Secret must be in the Kustomization's own namespace."""
    known = [
        settings
        for each in cluster.kustomizations
        if each.namespace == owner.namespace and (settings := mapping_at(each.spec, "decryption"))
    ]
    if not isinstance(owner.declaration, Object) or not known or any(each != known[0] for each in known):
        return ()
    origin = fleet.locate.origin(owner.declaration)
    spec = origin and origin.child("spec")
    edit = append_entries(spec, {"decryption": known[0]}) if spec and not spec.child("decryption") else None
    changes = [owner.declaration, *census_of(cluster).below.get(owner.declaration, ())]
    return fix_of(say("decrypt as the other Kustomizations do"), edit, changes=changes)


RULE = ClusterRule("missing-decryption", say("Flux decrypts only for a Kustomization that asks for it."), check)
