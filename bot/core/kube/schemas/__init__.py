"""Schemas and scopes of Kubernetes kinds.

A violation is certain only if Flux's server-side apply will fail on it. Any other carries a doubt that says why it may
pass. The files in `data/` are generated; `scripts/schemas` says from what.

The check is a direct walk, and no JSON Schema library. Nulls, defaults, unknown fields, list keys and values that
preflux cannot see all depart from JSON Schema, so a library would need each schema translated and each error
reinterpreted. The walk also reads only the parts of a large CRD that a value reaches, and cannot follow a `$ref` to a
file or the network.
"""
