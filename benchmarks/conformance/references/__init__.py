"""Breaks one end of a reference in a working app, and compares preflux with a real control plane.

Not measured is what only a kubelet or an operator could tell: a pod's Secrets, ConfigMaps and probes, routes, monitors,
Flux's own objects and custom resources. The rules for those rest on each project's source, its CRDs, or its use in
public repositories. There is no seed, so the rules were corrected on these very edits.
"""
