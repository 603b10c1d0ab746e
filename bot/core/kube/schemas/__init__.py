"""Schemas and scopes of Kubernetes kinds."""
