"""Spares work that was done before. Nothing outside analysis/ can tell that it exists.

Each entry is keyed by preflux's own code, and by:

- a build (`builds.py`): its directory, the fields of the spec that shape it, and the files that it read;
- its objects (`units.py`): what the build printed, and the values of the variables that occur in that;
- a release's objects: the chart, the values, and what the target cluster serves;
- which objects are valid, and which break a house rule: those objects, and their schemas or the policies;
- a cluster's findings (`clusters.py`): its entry point, the settings, the files that it read, and other hosts' answers;
- proved fixes (`fixes.py`): the same, for each cluster that has the fault or reads what the fix edits.

Below these, `tools/runner.py` keeps what a program printed for the same files. That outlasts an upgrade of preflux.
"""
