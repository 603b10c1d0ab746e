"""A report, a diff, a replay or a checkup, in each of its formats."""
