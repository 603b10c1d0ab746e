"""The labels by which a Namespace sets its Pod Security level. The server's built-in admission checks them."""

from __future__ import annotations

import re

from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.metadata import non_strings
from bot.core.kube.validation.part import Part, Violations

_PREFIX = "pod-security.kubernetes.io/"
_MODES = [f"{_PREFIX}{mode}" for mode in ("enforce", "audit", "warn")]
_VERSIONS = [f"{mode}-version" for mode in _MODES]
_LEVELS = ("privileged", "baseline", "restricted")


def namespace(root: Part) -> Violations:
    labels = root["metadata"]["labels"]
    for key, value in labels.entries() if not non_strings(labels) else ():
        if key.text in _MODES and value.text and value.text not in _LEVELS:
            yield value.invalid("must be one of privileged, baseline, restricted").meaning(closest(value.text, _LEVELS))
        elif key.text in _VERSIONS and value.text and not re.fullmatch(r"latest|v1\.(0|[1-9][0-9]*)", value.text):
            yield value.invalid('must be "latest" or "v1.x"')
