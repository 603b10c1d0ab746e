# The GitHub App's manifest. The set-up page of `preflux serve` registers it,
# with that server's address in place of the two example URLs.
name: preflux
description: Finds the line that would stop Flux, and offers a fix that works.
url: https://preflux.example.com
hook_attributes:
  url: https://preflux.example.com/webhook
public: false

default_permissions:
  checks: write # the check run and its annotations
  contents: read # fetching commits
  merge_queues: read # the merge_group event
  metadata: read # every App has it
  pull_requests: write # reviews and their comments
  statuses: write # never used, but a ruleset wants it of an App that is a required check's source

default_events:
  - check_run # "Re-run" and "Apply fixes"
  - check_suite # "Re-run all checks"
  - merge_group
  - pull_request
  - push
