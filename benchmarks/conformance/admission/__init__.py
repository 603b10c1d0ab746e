"""Seeded objects that meet admission and RBAC, on a real API server and in preflux.

Kyverno, Helm's requests, mutation, and quotas that several objects share are not measured.
"""
