"""The parts of a pod's spec, which every workload holds."""
