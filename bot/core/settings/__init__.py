"""A repository's optional .preflux.yaml."""
