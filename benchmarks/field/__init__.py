"""preflux on public Flux repositories, from clones that the user supplies."""
