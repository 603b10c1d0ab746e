"""Rules about postBuild substitution."""
