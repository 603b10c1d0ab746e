"""Slips lines of the manifests in each directory, and counts how well they are repaired.

Only damage that gives a syntax error, a repeated key or a misfit with a schema counts. The last rows are other faults,
such as a missing colon, for which the right result is no repair: `absent`.
"""

from __future__ import annotations

import argparse
from collections import Counter
from itertools import zip_longest
from pathlib import Path

from benchmarks.indentation.damage import OTHER_FAULTS, SLIPS
from benchmarks.indentation.samples import load
from benchmarks.indentation.trials import Outcome, outcomes

SHOWN_LINES = 20


def _show(outcome: Outcome) -> None:
    """The original, the damage and the best repair, side by side."""
    print(f"=== {outcome.verdict}{', called safe' if outcome.is_safe else ''}")
    versions = [chars.splitlines() for chars in (outcome.original, outcome.damaged, *outcome.results[:1])]
    rows = list(zip_longest(*versions, fillvalue=""))
    differing = [at for at, row in enumerate(rows) if len(set(row)) > 1]
    shown = {near for at in differing for near in range(max(0, at - 2), min(len(rows), at + 3))}
    for at in sorted(shown)[:SHOWN_LINES]:
        print(*(f"{line[:48]:48}" for line in rows[at]), sep="|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100, help="for each class")
    parser.add_argument("--show", action="append", metavar="CLASS", help="run only this class, and print its failures")
    arguments = parser.parse_args()
    samples = load(arguments.directories)
    if not samples:
        parser.error("found no valid manifest")
    columns = ("trials", "exact", "same data", "wrong", "absent", "in top 3", "safe", "safe, wrong")
    print(f"{len(samples)} documents\n{'class':16}", *(f"{column:>11}" for column in columns), "  slowest")
    for damage in (*SLIPS, *OTHER_FAULTS):
        if arguments.show and damage.__name__ not in arguments.show:
            continue
        counts, slowest = Counter[str](), 0.0
        for outcome in outcomes(samples, damage, arguments.seed, arguments.trials):
            counts.update(("trials", outcome.verdict))
            counts["in top 3"] += outcome.original in outcome.results
            counts["safe"] += outcome.is_safe
            counts["safe, wrong"] += outcome.is_safe and outcome.verdict == "wrong"
            slowest = max(slowest, outcome.seconds)
            if arguments.show and outcome.verdict != ("exact" if damage in SLIPS else "absent"):
                _show(outcome)
        print(f"{damage.__name__:16}", *(f"{counts[column]:11}" for column in columns), f"{slowest:7.2f} s")


if __name__ == "__main__":
    main()
