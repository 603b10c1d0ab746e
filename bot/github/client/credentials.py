"""What makes preflux a particular GitHub App."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from bot.core.errors import PrefluxError


@dataclass(frozen=True)
class Credentials:
    app_id: int
    private_key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    """Empty for an App with no webhook."""


def read_private_key(text: str, origin: str) -> str:
    """The key as clean PEM. Hosting platforms mangle one: `\\n` for newlines, or base64 of the whole file."""
    if "BEGIN" not in text:
        with suppress(ValueError):
            text = base64.b64decode(text).decode()
    try:
        key = serialization.load_pem_private_key(re.sub(r"(\\[rn])+", "\n", text).encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise PrefluxError(f"{origin} does not hold an RSA private key; use the .pem file from the App's settings")
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
