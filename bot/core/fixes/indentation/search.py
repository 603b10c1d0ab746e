"""The indentation repair: a search proposes cheap readings, and the real parser and schema judge them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from msgspec import Struct

from bot.core.fixes.indentation import costs
from bot.core.fixes.indentation.faults import Faults
from bot.core.fixes.indentation.probe import Misfits
from bot.core.fixes.indentation.readings import Reading, Role, readings
from bot.core.fixes.indentation.scene import Scene
from bot.core.fixes.indentation.trials import Trial, attempt, unseen_cost
from bot.core.source.document import Document
from bot.core.source.edits import Edit
from bot.core.source.tree import File

MAX_REPAIRS = 3
MAX_TRIALS = 40
SPARE_TRIALS = 2
MAX_TRIAL_LINES = 10_000

_CONFLICT_MARKER = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)


class Repair(Struct, frozen=True):
    edits: tuple[Edit, ...]
    """They change only the white space at the start of a line, or after a list's dash."""
    lines: tuple[int, ...]
    """The lines changed, from 1, ascending."""
    only_reading: bool
    """Nothing else could have been meant, so the fix is safe."""


def repairs(file: File, document: Document, near: Sequence[int], misfits: Misfits) -> list[Repair]:
    """The likeliest repairs, best first, each giving other data. Empty when indentation is not the cause.

    `document` is one of the file's, or an indented region of it. `near` are the offsets of the symptoms, and
    `misfits` gives the fields of some data that its schema refuses. It is also asked about fragments.
    """
    if not may_have_slipped(file, document):
        return []
    scene = Scene(file.text, document, near, misfits)
    before = Faults.of(document.root, file.text, misfits) if document.root else None
    found = readings(scene)
    # A repair has to beat the explanations that blame something other than indentation.
    rival = min((reading.cost for reading in found if not reading.is_repair), default=math.inf)
    rival += unseen_cost(scene, before) if before else 0
    candidates = [reading for reading in found if reading.is_repair]
    trials, untried = _try_cheapest(scene, file.path, candidates, before)
    distinct: list[Trial] = []
    for trial in trials:
        if trial.cost < rival and all(trial.faults.data != better.faults.data for better in distinct):
            distinct.append(trial)
    is_certain = len(distinct) == 1 and _is_only_reading(distinct[0], trials, min(rival, untried), before)
    return [Repair(trial.edits, tuple(sorted(trial.lines)), is_certain) for trial in distinct[:MAX_REPAIRS]]


def may_have_slipped(file: File, document: Document) -> bool:
    if document.root is None and (document.problem is None or document.problem.past_limit):
        return False
    return not _CONFLICT_MARKER.search(file.text.chars, document.start, document.end)


def _try_cheapest(
    scene: Scene, path: str, candidates: list[Reading], before: Faults | None
) -> tuple[list[Trial], float]:
    """The trials that survive and come near the best, cheapest first, and the cost of the first candidate left out."""
    budget = min(MAX_TRIALS, MAX_TRIAL_LINES // max(1, len(scene.outline.rows)))
    trials: list[Trial] = []
    best = untried = math.inf
    for tried, reading in enumerate(candidates):
        if tried >= (budget if trials else budget + SPARE_TRIALS) or reading.cost > best + costs.CLEAR_LEAD:
            untried = reading.cost
            break
        if trial := attempt(scene, path, reading, before):
            trials.append(trial)
            best = min(best, trial.cost)
    close = [trial for trial in trials if trial.cost <= best + costs.CLEAR_LEAD]
    return sorted(close, key=lambda trial: trial.cost), untried


def _is_only_reading(best: Trial, trials: list[Trial], runner_up: float, before: Faults | None) -> bool:
    if before:  # It parses, so a repeated key may as well be a leftover, and a misfit misspelt or too new.
        return False
    if any(move.role is Role.TEXT for move in best.reading.moves):  # Text may stand at any depth.
        return False
    return runner_up > best.cost + costs.CLEAR_LEAD and all(trial.faults.data == best.faults.data for trial in trials)
