"""The verdict on one tree: the rules' findings, at the level and the place where they stand."""
