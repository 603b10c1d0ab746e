"""Finds the chart that a HelmRelease asks for, and reads it."""
