"""IP addresses and ranges, as the API server reads them."""

from __future__ import annotations

import ipaddress
import re

from bot.core.kube.validation.forms import Form
from bot.core.message import msg


def _without_leading_zeros(text: str) -> str:
    """Kubernetes still reads `010.0.0.1`."""
    return re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9])", "", text)


def address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return None if "%" in text else ipaddress.ip_address(_without_leading_zeros(text))
    except ValueError:
        return None


def network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        has_length = re.fullmatch("[^%/]+/[0-9]+", text)
        return ipaddress.ip_network(_without_leading_zeros(text), strict=False) if has_length else None
    except ValueError:
        return None


def _as_network(text: str) -> str:
    """Only an address that cannot be the start of a range is surely one host."""
    single = address(text)
    return f"{text}/{single.max_prefixlen}" if single and single.packed[-1] else text


IP = Form(
    lambda text: None if address(text) else msg("must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)"),
    lambda text: text.strip().removesuffix("/32"),
)
CIDR = Form(
    lambda text: None if network(text) else msg("must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)"),
    _as_network,
)
