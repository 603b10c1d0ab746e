"""postBuild substitution, and values that preflux cannot see."""
