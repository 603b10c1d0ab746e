"""Edits to a kustomization."""
