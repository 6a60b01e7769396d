name: Stand-in for actions/checkout
description: Checks out the event's commit from $E2E_ORIGIN, to the depth that was asked for, and keeps no token.
inputs:
  ref: {default: ""}
  fetch-depth: {default: "1"}
  persist-credentials: {default: "true"}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        COMMIT: ${{ inputs.ref || github.sha }}
        DEPTH: ${{ inputs.fetch-depth }}
      run: |
        git init --quiet
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        if [ "$DEPTH" = 0 ]; then wanted='+refs/heads/*:refs/remotes/origin/*'; else wanted="--depth=$DEPTH"; fi
        git fetch --quiet "file://$E2E_ORIGIN" "$wanted" "$COMMIT"
        git checkout --quiet "$COMMIT"
