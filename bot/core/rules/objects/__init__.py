"""Rules about single objects. `kube.validate` finds the faults; these rules word, place and fix them."""
