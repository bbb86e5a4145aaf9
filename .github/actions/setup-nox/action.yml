name: Set up nox
description: Installs a Python and nox, which every workflow calls.
inputs:
  python-version:
    description: The Python that nox and its sessions use.
    default: "3.13"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python-version }}
    - run: python -m pip install "nox[uv]"
      shell: bash
