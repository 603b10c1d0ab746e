"""A report, a diff, a replay or doctor's results, in each of its formats."""
