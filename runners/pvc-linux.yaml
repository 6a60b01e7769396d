# Intel Data Center GPU Max (Ponte Vecchio).
platforms:
  pvc-linux:
    runs-on: [self-hosted, pvc]
    os: linux
    device: xpu
    tools: [git]
    env: {XPU_CI_DEVICE: xpu}
