"""A strict GitHub on loopback, for the tests and the demo. It has only the routes that preflux uses."""
