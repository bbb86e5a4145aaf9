version: 2
updates:
  - package-ecosystem: github-actions
    directories: [/, /.github/actions/*]
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
    groups:
      actions:
        patterns: ["*"]
  - package-ecosystem: pip
    directory: /
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
    # The other requirements are lower bounds, or follow CUDA's versions.
    allow:
      - dependency-name: clang-format
      - dependency-name: mypy
      - dependency-name: ruff
      - dependency-name: zizmor
    groups:
      linters:
        patterns: ["*"]
  # tools/pinned-requirements.txt. A pull request that changes it builds every wheel.
  - package-ecosystem: pip
    directory: /tools
    schedule:
      interval: monthly
    cooldown:
      default-days: 7
    groups:
      build-tools:
        patterns: ["*"]
