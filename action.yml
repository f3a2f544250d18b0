name: secondsig verify
description: Repeat the tests, tools and scan of a change, with the settings of its base.
inputs:
  range:
    description: A..B, A...B or A. By default, the pull request or the push.
    default: ""
  strict:
    description: Also fail on what needs a signature.
    default: "false"
  records:
    description: Fetch and show the published reviews and waivers.
    default: "false"
  sarif:
    description: A file to write SARIF to.
    default: ""
  python:
    description: The Python that runs secondsig, 3.11 or newer.
    default: python3
runs:
  using: composite
  steps:
    - name: Install secondsig
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      # -I, or a venv.py in the change would be run in place of the standard one.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/secondsig"
        "$RUNNER_TEMP/secondsig/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Fetch the records
      if: inputs.records == 'true'
      shell: bash
      run: git fetch --no-tags origin '+refs/secondsig/*:refs/secondsig/*' || echo "::warning::The records were not fetched."
    - name: Verify
      shell: bash
      env:
        RANGE: ${{ inputs.range }}
        STRICT: ${{ inputs.strict }}
        SARIF: ${{ inputs.sarif }}
      run: |
        options=(--summary "$GITHUB_STEP_SUMMARY")
        case "$STRICT" in
          true) options+=(--strict) ;;
          false) ;;
          *) echo "::error::strict must be true or false."; exit 2 ;;
        esac
        if [[ -n "$SARIF" ]]; then options+=(--sarif "$SARIF"); fi
        # The output quotes the change, which must not give commands to the runner.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        trap 'echo "::$token::"' EXIT
        "$RUNNER_TEMP/secondsig/bin/secondsig" verify "${options[@]}" -- "$RANGE"
