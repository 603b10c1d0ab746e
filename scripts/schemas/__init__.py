"""Generates the schemas and scopes that preflux ships: `make schemas`.

It installs kube-apiserver, etcd and flux from conda-forge, reads packages from PyPI and (with `npm`) from npm, and
starts the server on loopback. The same versions give the same bytes. They are pinned in `scripts/api_server.py`,
`releases.py`, `flux_models.py` and `gateway_api.py`. The data's NOTICE credits the sources.

- kubernetes.json: the server with every API and feature gate on, widened by the other releases in kubernetes-validate.
  A kind that only that package knows is left out until `stated.py` gives its scope. Add to `samples.yaml` to make more
  `required` and `enum` keywords certain: `probe.py` breaks each sample one field at a time.
- flux.json: `flux install --export`, widened by `flux_models.py` and `flux_2_10.py`, and dated by `flux_history.py`.
- gateway.json and operator.json: `gateway_api.py` and `flux_operator.py`.
- lifetimes.json and scopes.json: which releases serve each API version, and whether each kind is namespaced.

API versions that are gone from the pinned Flux, or from Kubernetes 1.25, have a scope and no schema.
"""
