"""A file that SOPS encrypted was changed without SOPS, so Flux cannot decrypt it. preflux needs no key to see that.

SOPS records in each file which fields are encrypted. Plain text in such a field is an error, whether a person, a patch
or a kustomization's `namespace` put it there. Encrypted patches and the files of a `secretGenerator` are checked too.

Two cases are warnings. Flux applies the ciphertext itself if SOPS skips a value, as when the `sops` block was lost. And
SOPS binds a value to the keys above it, so renaming one of those keys by hand breaks the value. The facts come from the
source of kustomize-controller.

Bad:

    # apps/login.yaml
    apiVersion: v1
    kind: Secret
    metadata: {name: login, namespace: default}
    stringData:
      password: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]
      username: shop  # <- error
    sops:
      age: [{recipient: age1example}]
      encrypted_regex: ^(data|stringData)$
      mac: ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]

    @@ clusters/prod/apps.yaml
       sourceRef: {kind: GitRepository, name: flux-system}
    +  decryption: {provider: sops}

Good:

    @@ apps/login.yaml
    -  username: shop
    +  username: ENC[AES256_GCM,data:c2hvcA==,iv:BBBB,tag:BBBB,type:str]
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.build.result import Printed
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.sources.support.encryption import (
    CIPHERTEXT,
    clear_fields,
    keys_in,
    must_be_encrypted,
    values_of,
)
from bot.core.source.location import roots_of
from bot.core.source.nodes import to_data
from bot.core.source.text import Span
from bot.core.source.tree import File
from bot.core.source.values import Field, dotted, mapping_at, text_at, value_at

_SAID = "decryption failed: Input string does not match sops' data format"
_REMEDY = msg("undo the edit, and make it again with {}", "sops edit")
_DOTENV_ENTRY = re.compile(r"^([^#=\n][^=\n]*)=(?!=*\r?$)(.*)", re.MULTILINE)
"""Skips a line whose only `=` are at its end: that is the rest of a base64 value, which no message may quote."""


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for rendered in cluster.objects:
        if "ENC[" in rendered.printed.text and rendered.is_applied and not rendered.in_doubt:
            yield from _in_object(rendered, fleet)
    for owner in (each for each in cluster.kustomizations if each.spec.get("decryption")):
        for file in _decrypted_files(owner):
            for name, span in _clear_in_file(file):
                message = msg("{} is not encrypted, in a file that SOPS encrypted", name)
                yield Finding(Consequence.FAILURE, message, span, owner, field=name, flux_says=_SAID, help=_REMEDY)


def _in_object(rendered: Object, fleet: Fleet) -> Iterator[Finding]:
    clear, passed_over = _faults_of(rendered.printed)
    if not (clear or passed_over) or _is_left_alone(rendered):
        return
    # Flux decrypts a patch before the build. preflux cannot, so the patch's `sops` block ends up in the object.
    if mac := value_at(rendered.printed.data, "sops", "mac"):
        origin = fleet.locate.origin(rendered)
        if not (origin and (written := origin.find("sops", "mac")) and to_data(written.node) == mac):
            return
    for field in clear if _is_decrypted(rendered) else ():
        message = msg("{} is not encrypted, so SOPS cannot decrypt {}", dotted(field), _title(rendered))
        yield _finding(Consequence.FAILURE, message, rendered, field, fleet, flux_says=_SAID)
    for field in passed_over[:1]:
        why = msg("the rule in its {} block leaves it out" if mac else "the object has no {} block", "sops")
        message = msg("{} of {} will stay encrypted: {}", dotted(field), rendered.title, why)
        outcome = msg("Flux will deploy the ciphertext as if it were the value")
        yield replace(_finding(Consequence.MISTAKE, message, rendered, field, fleet), outcome=outcome)


@once_for_each
def _faults_of(printed: Printed) -> tuple[list[Field], list[Field]]:
    """The clear values that must be encrypted, and the encrypted ones that nothing decrypts."""
    sops = mapping_at(printed.data, "sops")
    encrypted = [field for field, _ in _ciphertexts(printed)]
    if not sops.get("mac"):
        # A chart's values may hold a whole encrypted document, which something else decrypts.
        return [], [] if any("sops" in field for field in encrypted) else encrypted
    return clear_fields(printed.data), [field for field in encrypted if must_be_encrypted(sops, field) is False]


def _is_left_alone(rendered: Object) -> bool:
    """Kinds such as SopsSecret are decrypted by their own operator, and not by Flux."""
    return "sops" in rendered.kind.lower() or "disabled" in rendered.switch("decrypt")


def _is_decrypted(rendered: Object) -> bool:
    """A root Kustomization that is not in Git is assumed to decrypt, since the Secret would be useless otherwise."""
    return bool(rendered.owner.spec.get("decryption")) or rendered.owner.is_assumed


def _title(rendered: Object) -> Message:
    return msg("this file") if rendered.name.startswith("ENC[") else rendered.title


def _finding(
    consequence: Consequence, message: Message, rendered: Object, field: Field, fleet: Fleet, flux_says: str = ""
) -> Finding:
    def place() -> Span:
        """Flux decrypts before it substitutes, so a variable's own value is not at fault."""
        written = fleet.locate.written(rendered, field)
        return written.key_span if written else span_of(None, rendered)

    name = dotted(keys_in(field))
    return Finding(consequence, message, place, rendered.owner, rendered.id, name, flux_says=flux_says, help=_REMEDY)


def _decrypted_files(owner: Kustomization) -> Iterator[File]:
    """The files that Flux decrypts before the build: patches, and the inputs of a `secretGenerator`."""
    if owner.built:
        layout = owner.built.layout
        steps = (each for each in layout.steps if each.field in ("secretGenerator", "patches"))
        yield from filter(None, (layout.artifact.files.get(name) for step in steps for name in step.reads))


def _clear_in_file(file: File) -> Iterator[tuple[str, Span]]:
    if b"sops_mac=ENC[" in file.blob.data:
        entries = list(_DOTENV_ENTRY.finditer(file.text.chars))
        sops = {each[1].removeprefix("sops_"): each[2].strip() for each in entries if each[1].startswith("sops_")}
        values = {each[1]: each[2].strip() for each in entries if not each[1].startswith("sops_")}
        clear = set(clear_fields(values | {"sops": sops}))
        yield from ((each[1], Span(file.path, *each.span(1))) for each in entries if (each[1],) in clear)
    elif b"ENC[" in file.blob.data:
        for root in roots_of(file):
            if value_at(data := to_data(root.node), "sops", "mac"):
                yield from ((dotted(field), root.nearest(field).key_span) for field in clear_fields(data))


def check_change(change: ClusterChange) -> Iterator[Finding]:
    for old, new in change.edited:
        if "ENC[" not in new.printed.text or new.in_doubt or not _is_decrypted(new) or _is_left_alone(new):
            continue
        was = {(keys_in(field), value) for field, value in _ciphertexts(old.printed)}
        old_keys = {value: keys for keys, value in was}
        for field, value in _ciphertexts(new.printed):
            if value in old_keys and (keys_in(field), value) not in was:
                message = msg(
                    "{} of {} was encrypted under the key {}, and cannot be decrypted under another",
                    dotted(field),
                    new.title,
                    dotted(old_keys[value]),
                )
                said = "decryption failed: Could not decrypt with AES_GCM: cipher: message authentication failed"
                finding = _finding(Consequence.FAILURE, message, new, field, change.after.fleet, said)
                yield finding.doubted(msg("if this undoes an earlier edit by hand, all is well"))
                break  # one renamed key may stand above many values


def _ciphertexts(printed: Printed) -> Iterator[tuple[Field, str]]:
    return ((field, value) for field, value in values_of(printed.data) if CIPHERTEXT.fullmatch(text_at(value)))


RULE = Rule(
    "decryption-failed",
    msg("One file that Flux cannot decrypt holds up all that is deployed with it."),
    cluster=check,
    change=check_change,
)
