"""Pure functions from a report, and what GitHub shows now, to the writes that bring GitHub up to date."""
