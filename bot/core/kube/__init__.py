"""What Kubernetes does: schemas, the validation of an object, and the updates that it refuses."""
