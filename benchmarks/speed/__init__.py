"""How fast preflux is, beside its peers and at ten times the size."""
