"""What the API server's own validation would say of an object, once Flux has dropped its unknown fields."""

from __future__ import annotations

from bot.core.kube.validation.built_in import built_in_violations
from bot.core.kube.violation import Violation
from bot.core.source.values import Data

complaints = built_in_violations


def refusals(data: Data) -> list[Violation]:
    return [each for each in complaints(data) if each.doubt is None]
