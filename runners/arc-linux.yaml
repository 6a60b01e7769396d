# Intel Arc B-series (Battlemage). For an A-series card, add `lacks: [fp64]`.
platforms:
  arc-linux:
    runs-on: [self-hosted, bmg-test]
    os: linux
    device: xpu
    tools: [git]
    env: {XPU_CI_DEVICE: xpu}
