"""preflux: reviews changes to Flux repositories. The package is internal; docs/cli.md names the stable interface."""
