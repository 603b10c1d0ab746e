"""Tells the objects that SOPS encrypted and Flux will not decrypt."""

from __future__ import annotations

import base64
from contextlib import suppress

from bot.core.flux.objects import FLUX_KUSTOMIZE, Object
from bot.core.source.values import Field, mapping_at, text_at, value_at

SOPS: Field = ("sops",)

_CIPHERTEXT = b"ENC[AES256_GCM,"


def lacks_decryption(rendered: Object) -> bool:
    if rendered.owner.spec.get("decryption") or rendered.owner.is_assumed:
        return False
    opt_out = text_at(rendered.data, "metadata", "annotations", f"{FLUX_KUSTOMIZE}/decrypt").lower() == "disabled"
    # A SopsSecret and its kin are decrypted by an operator of their own.
    if rendered.in_doubt or opt_out or not rendered.is_applied or "sops" in rendered.kind.lower():
        return False
    if rendered.kind == "Secret" and rendered.printed.generated_in:
        return any(map(_holds_ciphertext, mapping_at(rendered.printed.data, "data").values()))
    return bool(value_at(rendered.data, *SOPS, "mac"))


def _holds_ciphertext(encoded: object) -> bool:
    with suppress(ValueError):
        return _CIPHERTEXT in base64.b64decode(str(encoded))
    return False
