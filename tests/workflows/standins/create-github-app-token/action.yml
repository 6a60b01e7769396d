name: Stand-in for actions/create-github-app-token
description: No scene names an app, but act reads each action of a job before it starts.
runs:
  using: composite
  steps:
    - shell: bash
      run: exit 1
