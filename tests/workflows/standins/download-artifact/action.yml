name: Stand-in for actions/download-artifact
description: Copies from $E2E_STORE. As on GitHub, a sole match gets no subfolder, and only a name must match.
inputs:
  name: {default: ""}
  pattern: {default: ""}
  run-id: {default: ""}
  github-token: {default: ""}
  path: {required: true}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        WANTED: ${{ inputs.name || inputs.pattern }}
        RUN: ${{ inputs.run-id }}
        TARGET: ${{ inputs.path }}
      run: |
        shopt -s nullglob
        found=("$E2E_STORE${RUN:+/../$RUN}"/$WANTED)
        if [ "${#found[@]}" = 0 ]; then exit; fi
        if [ "${#found[@]}" = 1 ]; then found=("$found/."); fi
        mkdir -p "$TARGET"
        cp -r "${found[@]}" "$TARGET"
