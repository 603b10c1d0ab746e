"""Slips of the keyboard that break YAML."""
