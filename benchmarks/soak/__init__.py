"""The App under hundreds of pull requests, while its workers are killed and GitHub's replies fail."""
