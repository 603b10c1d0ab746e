"""What a chart gives with some values. It holds nothing of one cluster or tree, so that they can share it."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from bot.core.flux.helm.release import Breach, RenderFailure, UnusedValue
from bot.core.message import Message
from bot.core.source.values import Data, Field


class Rendered(Struct, frozen=True, eq=False):
    """A `ChartObject` that belongs to no release yet."""

    data: Data
    template: str
    is_hook: bool
    asks_cluster: bool
    asks_for_apis: bool
    trace: Callable[[Field], Field | None]
    in_doubt: bool = False
    """It is a hook that a post-renderer changes, if this cluster's Flux gives it hooks."""


class Outcome(Struct, frozen=True, eq=False):
    objects: tuple[Rendered, ...] | None = None
    crd_files: tuple[Data, ...] = ()
    """The CustomResourceDefinitions in `crds/`."""
    faults: tuple[Breach | RenderFailure, ...] = ()
    file: str = ""
    """The chart's file that fails."""
    unused: tuple[UnusedValue, ...] = ()
    unseen_because: Message | None = None
