# Intel Arc without double precision, such as the A-series. For a card that has it, remove `lacks`.
platforms:
  arc-windows:
    runs-on: [self-hosted, windows-test]
    os: windows
    device: xpu
    lacks: [fp64]
    tools: [git]
    env: {XPU_CI_DEVICE: xpu}
