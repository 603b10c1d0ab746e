- id: preflux
  name: preflux
  description: Finds what would stop Flux, at the line that causes it.
  language: python
  # A new repository's first commits may hold no manifest yet.
  entry: preflux check --tracked --allow-empty
  # Any file can break a build, and so can a commit that only deletes one.
  pass_filenames: false
  always_run: true
  # A pass would otherwise hide the warnings and what was not checked.
  verbose: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"
