"""Generates the schemas and scopes that preflux ships: `make schemas`."""
