"""Reasoning that several rules need."""
