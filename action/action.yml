name: Unikiln
description: Benchmark a program as a unikernel, and fail if it has got worse than its base.

inputs:
  input:
    description: A program, a folder, an archive or catalog:NAME
    required: true
  server:
    description: The service's address
    required: true
  project:
    description: The project's name
    required: true
  token:
    description: An API token. A fork's pull request has none, and is skipped
    required: true
  against:
    description: The branch or commit to compare with. Empty compares with Linux
    default: ${{ github.base_ref }}
  threshold:
    description: How many percent worse a metric may get. Empty takes unikiln.yaml's, or else 5
    default: ""
  fail-on-regression:
    description: Fail if a checked metric is worse than the base's by more than its threshold
    default: "true"
  flags:
    description: More arguments for `unikiln submit`, one on each line
    default: ""
  github-token:
    description: For the comment on the pull request. Empty makes none
    default: ${{ github.token }}
  client:
    description: The path of your own copy of unikiln-submit.mjs. Empty downloads the service's
    default: ""

runs:
  using: node24
  main: main.mjs
