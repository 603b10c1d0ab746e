"""Fetches what a repository names elsewhere: Git repositories, OCI artifacts, charts and files.

preflux makes every request itself. kustomize, helm and git only read what it fetched, so the operator's rules hold for
them too. A version is absent only if the whole index, list of refs or list of tags was read. A 401, 403 or 404 for the
source as a whole proves nothing, since hosts answer so for what is private.
"""
