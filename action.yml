name: mojiscope
description: Fail the build when pages in a web archive are garbled, or when a change garbles them

inputs:
  after:
    description: The archive or directory to check
    required: true
  before:
    description: The same pages before the change. With it only new damage fails (diff); without it, any damage (scan).
    default: ""
  fail-on:
    description: The lowest severity that fails the build (error, warning, notice or never)
    default: ""
  baseline:
    description: A baseline file of accepted findings
    default: ""
  options:
    description: More options for the command, one argument per line
    default: ""
  binary:
    description: The path of an installed mojiscope. By default it is built from this action's source, and cached.
    default: ""

outputs:
  status:
    description: 0 passed, 1 findings, 2 could not check
    value: ${{ steps.gate.outputs.status }}
  results:
    description: A directory with results.jsonl, report.html and report.sarif
    value: ${{ steps.gate.outputs.results }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      # hashFiles() sees only the caller's workspace.
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.* src rules templates -type f -exec git hash-object {} + | sort | git hash-object --stdin)" >> "$GITHUB_OUTPUT"
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mojiscope
        key: mojiscope-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/mojiscope"
    # actions/cache saves only after a successful job, and a failed check is a normal result.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mojiscope
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: gate
      shell: bash
      env:
        MOJISCOPE: ${{ inputs.binary || format('{0}/mojiscope/bin/mojiscope', runner.temp) }}
        AFTER: ${{ inputs.after }}
        BEFORE: ${{ inputs.before }}
        FAIL_ON: ${{ inputs.fail-on }}
        BASELINE: ${{ inputs.baseline }}
        OPTIONS: ${{ inputs.options }}
      run: '"$GITHUB_ACTION_PATH/.github/gate.sh"'
