"""A SealedSecret was sealed for another name, namespace or scope, so the cluster cannot decrypt it.

kubeseal binds the ciphertext to the name and the namespace, unless an annotation widens the scope. After a rename, a
move or a copy the controller cannot decrypt it, and makes no Secret. This is known from the controller's source.

preflux cannot read the ciphertext, so this is a warning. It goes by `spec.template.metadata`, where kubeseal records
what it sealed, and by the name under which the base has the same ciphertext.

Bad:

    # apps/secret.yaml
    apiVersion: bitnami.com/v1alpha1
    kind: SealedSecret
    metadata:
      name: database
      namespace: default  # <- warning
    spec:
      encryptedData: {password: AgBy3i4OJSWK}
      template:
        metadata: {name: database, namespace: staging}

Good:

    @@ apps/secret.yaml
    -  encryptedData: {password: AgBy3i4OJSWK}
    +  encryptedData: {password: AgCtr8pKx2Vd}
       template:
    -    metadata: {name: database, namespace: staging}
    +    metadata: {name: database, namespace: default}
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Data, holds_unknown, mapping_at, text_at


class _Scope(NamedTuple):
    """The namespace and name that the ciphertext is bound to. A part that may be anything is empty."""

    namespace: str
    name: str

    @property
    def shown(self) -> Message:
        if self.name:
            return msg("{}", f"{self.namespace}/{self.name}")
        return msg("any name in {}", self.namespace) if self.namespace else msg("the whole cluster")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for sealed in _sealed_secrets(cluster):
        if (recorded := _recorded_scope(sealed)) != _current_scope(sealed):
            yield _finding(sealed, recorded, msg("{} records what it was sealed for", "spec.template.metadata"), fleet)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    """Compares ciphertexts with the base, since whoever renames a SealedSecret often edits its template to match."""
    altered = [each for each in _sealed_secrets(change.after.cluster) if each in change.altered]
    earlier: dict[str, set[_Scope]] = {}
    for old in _sealed_secrets(change.before.cluster) if altered else ():
        for text in _ciphertexts(old):
            earlier.setdefault(text, set()).add(_recorded_scope(old))
    for sealed in altered:
        current = _current_scope(sealed)
        others = (earlier[text] for text in _ciphertexts(sealed) if current not in earlier.get(text, {current}))
        if _recorded_scope(sealed) == current and (found := next(others, None)):
            yield _finding(sealed, min(found), msg("its encrypted data has not changed"), change.after.fleet)


def _sealed_secrets(cluster: Cluster) -> list[Object]:
    return [
        each
        for each in inventory_of(cluster).of_kind("bitnami.com", "SealedSecret")
        if each.is_applied and not each.in_doubt and each.namespace and _ciphertexts(each)
        if not holds_unknown([each.data["metadata"], _template(each)])
        and "$" not in "".join(_current_scope(each) + _recorded_scope(each))
    ]


def _ciphertexts(sealed: Object) -> list[str]:
    values = mapping_at(sealed.data, "spec", "encryptedData").values()
    return [each for each in values if isinstance(each, str) and each and "$" not in each]


def _template(sealed: Object) -> Data:
    return mapping_at(sealed.data, "spec", "template", "metadata")


def _current_scope(sealed: Object) -> _Scope:
    return _widened_by_annotations(_Scope(sealed.namespace, sealed.name), sealed.data["metadata"])


def _recorded_scope(sealed: Object) -> _Scope:
    template = _template(sealed)
    full = _Scope(text_at(template, "namespace") or sealed.namespace, text_at(template, "name") or sealed.name)
    return _widened_by_annotations(full, template, sealed.data["metadata"])


def _widened_by_annotations(full: _Scope, *metadata: Data) -> _Scope:
    def has(scope: str) -> bool:
        return any(text_at(each, "annotations", f"sealedsecrets.bitnami.com/{scope}") == "true" for each in metadata)

    return _Scope("", "") if has("cluster-wide") else full._replace(name="") if has("namespace-wide") else full


def _finding(sealed: Object, recorded: _Scope, evidence: Message, fleet: Fleet) -> Finding:
    current = _current_scope(sealed)
    is_moved = bool(recorded.namespace) and recorded.namespace != current.namespace
    return Finding(
        Consequence.MISTAKE,
        msg("{} was sealed for {}, but is deployed as {}", sealed.title, recorded.shown, current.shown),
        at_field(sealed, ("metadata", "namespace" if is_moved else "name"), fleet),
        sealed.owner,
        sealed.id,
        "scope",
        outcome=msg("{} will fail to decrypt and make no Secret", sealed.title),
        flux_says="no key could decrypt secret",
        notes=(evidence,),
        help=msg("seal it again with kubeseal, or restore its name, namespace and annotations"),
    )


RULE = Rule(
    "sealed-elsewhere",
    msg("A SealedSecret can be decrypted only under the name and in the namespace that it was sealed for."),
    cluster=check,
    change=check_change,
)
