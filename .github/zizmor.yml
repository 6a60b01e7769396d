rules:
  self-repository:
    # In test.yml, `./` means the calling repository's checkout, which `$/` would not. Neither act nor actionlint
    # reads `$/` yet.
    disable: true
