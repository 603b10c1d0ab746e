"""Makes seeded mistakes in valid manifests, and compares preflux's verdict with that of Flux and an API server."""
