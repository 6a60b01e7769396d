# The tests and linters of xpu-ci itself.
name: checks

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

concurrency:
  group: checks-${{ github.event.pull_request.number || format('run-{0}', github.run_id) }}
  cancel-in-progress: true

permissions: {}

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"

      - name: Allow `unshare -rn`, which keeps act on loopback
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - run: .ci/run
