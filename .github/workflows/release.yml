name: Release

on:
  push:
    tags: ["v*"]
  # Started by hand, it is a dry run: it builds and checks everything, and publishes nothing.
  workflow_dispatch:

permissions: {}

concurrency:
  group: release-${{ github.event_name }}

jobs:
  tests:
    name: Tests
    uses: ./.github/workflows/tests.yml
    permissions:
      contents: read

  wheels:
    name: Wheels
    uses: ./.github/workflows/wheels.yml
    permissions:
      contents: read

  check:
    name: Check the tag and the set of wheels
    needs: [tests, wheels]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-nox
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - run: nox -s audit -- dist/*.whl
      - run: nox -s metadata -- dist/*
      - run: nox -s release -- ${TAG:+"$TAG"} dist
        env:
          TAG: ${{ github.ref_type == 'tag' && github.ref_name || '' }}

  # The jobs that hold write permissions run none of the project's code.
  publish:
    name: Attest and publish to PyPI
    needs: check
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment: pypi
    permissions:
      id-token: write # Trusted publishing, and signing the attestations.
      attestations: write # Storing them.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: actions/attest@1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2
        id: attest
        # GitHub attests for a private repository only on its Enterprise plan.
        continue-on-error: true
        with:
          subject-path: dist/*
      - if: steps.attest.outcome == 'failure'
        run: echo "::warning::GitHub did not attest the files, so they are published without that."
      - uses: pypa/gh-action-pypi-publish@dc37677b2e1c63e2034f94d8a5b11f265b73ba33 # v1.14.2
        with:
          # A second run finishes an upload that broke off.
          skip-existing: true

  github-release:
    name: Make the GitHub release
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # Creating the release.
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: stand-in
          path: dist
      - name: Make the release, or finish the one that an earlier run began
        run: |
          tag=$GITHUB_REF_NAME
          early=false
          if [[ $tag =~ (a|b|rc|dev)[0-9]+ ]]; then early=true; fi
          gh release view "$tag" >/dev/null ||
            gh release create "$tag" --draft --verify-tag --generate-notes
          gh release upload "$tag" --clobber dist/*
          gh release edit "$tag" --draft=false --prerelease="$early"
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
