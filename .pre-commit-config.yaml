# `nox -s lint` runs these. Their versions are in pyproject.toml's `lint` dependency group.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ruff format --diff --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: import-linter
        name: import-linter
        entry: env PYTHONPATH=python lint-imports --no-cache
        language: system
        files: ^(python/cudrive/.*\.py|\.importlinter)$
        pass_filenames: false
      - id: cpp-layers
        name: C++ layers
        entry: python -m tools.checks.cpp_layers
        language: system
        files: ^(src/|tools/checks/cpp_layers\.py$)
        pass_filenames: false
      - id: clang-format
        name: clang-format
        entry: clang-format --dry-run --Werror
        language: system
        files: \.(c|cpp|cu|cuh|h|hpp)$
      - id: actionlint
        name: actionlint
        entry: actionlint
        language: system
        files: ^\.github/workflows/
      - id: zizmor
        name: zizmor
        entry: zizmor --offline --quiet
        language: system
        files: ^\.github/(workflows/|actions/|dependabot\.yml)
        require_serial: true
