platforms:
  cpu: {runs-on: [ubuntu-latest]}

suites:
  kernels: {root: ../test}

upstream:
  root: ../pytorch

rerun:
  setup: sh build.sh
