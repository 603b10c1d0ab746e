"""What refers to what, what the cluster holds, and the evidence that an absence is a mistake."""
