# This repository's own matrix: the example suite, on the platforms in runners/.
include: [../runners/*.yaml]

dtypes:
  half: [float16, bfloat16]
  double: [float64, complex128]

suites:
  ops:
    root: ../examples/ops
    paths: [.]
    shards: 2
    test-timeout: 120

upstream:
  root: ../examples/upstream

# The first switch that applies to a platform decides. Pull requests run on the CPU unless a label asks for more.
switches:
  - {labels: [disable_all], run: false}
  - {only-paths: [docs/, "**.md"], run: false}
  - {labels: [disable_win], platforms: [arc-windows], run: false}
  - {labels: [windows_ci], platforms: [arc-windows], run: true}
  - {labels: [gpu_ci], platforms: [pvc-linux, arc-linux], run: true}
  - {platforms: [pvc-linux, arc-linux, arc-windows], run: false}
