name: Unikiln
description: Benchmark a program as a unikernel, and fail if it is slower than its base.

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
  fail-on-regression:
    description: Fail if the headline metric is worse than the base's
    default: "true"
  flags:
    description: More arguments for `unikiln submit`, one on each line
    default: ""
  github-token:
    description: For the comment on the pull request. Empty makes none
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Build the client
      shell: bash
      working-directory: ${{ github.action_path }}/..
      run: npm ci --include=dev --ignore-scripts --no-audit --no-fund && npm run compile
    - name: Submit
      shell: bash
      env:
        INPUT: ${{ inputs.input }}
        AGAINST: ${{ inputs.against }}
        FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        FLAGS: ${{ inputs.flags }}
        UNIKILN_SERVER: ${{ inputs.server }}
        UNIKILN_PROJECT: ${{ inputs.project }}
        UNIKILN_TOKEN: ${{ inputs.token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        args=(--github)
        if [ -n "$AGAINST" ]; then
          args+=("--against=$AGAINST")
          if [ "$FAIL_ON_REGRESSION" = true ]; then args+=(--fail-on-regression); fi
        fi
        while IFS= read -r line; do
          if [ -n "$line" ]; then args+=("$line"); fi
        done <<< "$FLAGS"
        node "$GITHUB_ACTION_PATH/../bin/unikiln" submit "$INPUT" "${args[@]}"
