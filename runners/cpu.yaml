# GitHub's hosted Linux machine, or your own computer under `ci check`.
platforms:
  cpu:
    runs-on: [ubuntu-latest]
    os: linux
    device: cpu
