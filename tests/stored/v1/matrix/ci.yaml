version: 1
platforms:
  cpu: {runs-on: [here], lacks: [fp64]}
dtypes:
  double: [float64]
suites:
  ops: {root: ../suite, shards: 2}
