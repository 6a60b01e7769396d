platforms:
  cpu: {runs-on: [ubuntu-latest]}

suites:
  kernels: {root: ../test}

upstream:
  root: ../../upstream

rerun:
  setup: sh build.sh
