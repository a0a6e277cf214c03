name: benchlake
description: Judge a build's benchmark results, store them on a branch, and keep one comment on the pull request up to date.
inputs:
  results:
    description: The file or folder that the benchmark wrote.
    default: results.json
  profile:
    description: A profile of those results, with which a regression names its function.
    default: ""
  job:
    description: The name under which the results are stored and judged.
    default: bench
  branch:
    description: The branch that holds the lake. The first push makes it.
    default: bench-data
  command:
    description: If set, a pull request is judged by `benchlake ab` with this benchmark, in place of the results.
    default: ""
  build:
    description: The command that builds a commit for `benchlake ab`.
    default: ""
  options:
    description: More options for `benchlake check` or `benchlake ab`, separated by spaces.
    default: ""
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  fail:
    description: Whether a build that does not pass fails the step.
    default: "true"
  token:
    description: "It needs `contents: write` to store, and `pull-requests: write` to comment."
    default: ${{ github.token }}
outputs:
  status:
    description: "The gate's exit status: 0 for a pass, 3 for a regression, 4 if too little could be judged."
    value: ${{ steps.judge.outputs.status }}
runs:
  using: composite
  # Inputs reach the scripts as variables, so that none is read as shell code.
  steps:
    - name: Install
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
    - name: Fetch the lake
      id: lake
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/fetch.sh"
      env:
        BRANCH: ${{ inputs.branch }}
        TOKEN: ${{ inputs.token }}
    - name: Judge
      id: judge
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/judge.sh"
      env:
        LAKE: ${{ steps.lake.outputs.path }}
        RESULTS: ${{ inputs.results }}
        PROFILE: ${{ inputs.profile }}
        JOB: ${{ inputs.job }}
        COMMAND: ${{ inputs.command }}
        BUILD: ${{ inputs.build }}
        OPTIONS: ${{ inputs.options }}
        BASE: ${{ github.event.pull_request.base.sha }}
    # A slow build is stored too, because the trend must show it.
    - name: Store
      if: ${{ github.event_name == 'push' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/store.sh"
      env:
        LAKE: ${{ steps.lake.outputs.path }}
        RESULTS: ${{ inputs.results }}
        PROFILE: ${{ inputs.profile }}
        JOB: ${{ inputs.job }}
        BRANCH: ${{ inputs.branch }}
        TOKEN: ${{ inputs.token }}
    # A fork's token cannot write. Its verdict is still on the run's page.
    - name: Comment
      if: ${{ github.event_name == 'pull_request' && inputs.comment == 'true' }}
      shell: bash
      run: benchlake comment "$SUMMARY" --key "$JOB" || echo "::warning::The verdict could not be posted; see the run's page."
      env:
        SUMMARY: ${{ steps.judge.outputs.summary }}
        JOB: ${{ inputs.job }}
        GITHUB_TOKEN: ${{ inputs.token }}
    # With `fail` off, an error such as an unreadable file still fails the step.
    - name: Verdict
      if: ${{ inputs.fail == 'true' || (steps.judge.outputs.status != '3' && steps.judge.outputs.status != '4') }}
      shell: bash
      run: exit "$STATUS"
      env:
        STATUS: ${{ steps.judge.outputs.status }}
