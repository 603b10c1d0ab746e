"""Proves the rules' candidate fixes."""
