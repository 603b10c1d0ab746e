"""Faults that show once a HelmRelease's chart is fetched and rendered."""
