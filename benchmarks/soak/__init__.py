"""The App under hundreds of pull requests, while their bases move, its workers are killed and GitHub's replies fail."""
