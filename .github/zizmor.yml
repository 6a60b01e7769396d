rules:
  self-repository:
    # In a reusable workflow, a step's `./` means the calling repository's checkout, which `$/` would not. Neither act nor actionlint
    # reads `$/` yet.
    disable: true
