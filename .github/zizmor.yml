rules:
  # It asks for `uses: $/path`, which actionlint 1.7 rejects.
  self-repository:
    disable: true
