name: Wheels

on:
  pull_request:
    paths: [.github/**, CMakeLists.txt, cmake/**, licenses/**, pyproject.toml, tests/frozen/**, tests/smoke/**, tools/**]
  workflow_call:
    inputs:
      wheels:
        description: The identifiers of the wheels to build, where `all` stands for the release's.
        type: string
        default: all
  workflow_dispatch:

permissions: {}

concurrency:
  group: wheels-${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  sdist:
    name: sdist
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.matrix.outputs.include }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-nox
      - run: nox -s sdist
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist-sdist
          path: dist/*.tar.gz
          if-no-files-found: error
          overwrite: true
      - run: nox -s stand_in
      # No index may get this one, so its name does not begin with dist-.
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: stand-in
          path: build/stand-in/*.whl
          if-no-files-found: error
          overwrite: true
      - name: List the wheels
        id: matrix
        env:
          WHEELS: ${{ inputs.wheels }}
        run: |
          include=$(xargs nox -s matrix -- <<< "$WHEELS")
          echo "include=$include" >> "$GITHUB_OUTPUT"

  wheel:
    name: ${{ matrix.wheel }}
    needs: sdist
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.sdist.outputs.matrix) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-nox
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist-sdist
          path: dist
      - name: Build, smoke-test and audit
        if: runner.os == 'Linux'
        env:
          WHEEL: ${{ matrix.wheel }}
        run: nox -s wheels -- --sdist dist/*.tar.gz "$WHEEL"
      - name: Build with Visual Studio and Ninja, smoke-test and audit
        if: runner.os == 'Windows'
        shell: pwsh
        env:
          WHEEL: ${{ matrix.wheel }}
          CMAKE_GENERATOR: Ninja
          # With Ninja, CMake would take the runner's MinGW.
          CXX: cl
        run: |
          $processor = $env:WHEEL.Split('_')[-1]
          # The release is built with Visual Studio 2022. ARM's runner may have a later one.
          $versions = if ($processor -eq 'amd64') { '[17,18)' } else { '[17,)' }
          $studio = vswhere -latest -version $versions -property installationPath
          & "$studio\Common7\Tools\Launch-VsDevShell.ps1" -Arch $processor -HostArch amd64 -SkipAutomaticLocation
          nox -s wheels -- --sdist (Get-Item dist/*.tar.gz).FullName $env:WHEEL
      - name: Freeze a program and cx_Freeze
        if: matrix.wheel == 'cp313-manylinux_x86_64' || matrix.wheel == 'cp313-win_amd64'
        shell: bash
        run: nox -s frozen -- wheelhouse/*.whl
      - name: Freeze it with Nuitka too, which is slow
        if: matrix.wheel == 'cp313-manylinux_x86_64' && github.event_name == 'schedule'
        run: nox -s frozen -- --nuitka wheelhouse/*.whl
      - name: Show that the checks can fail
        if: matrix.wheel == 'cp313-manylinux_x86_64'
        run: nox -s controls -- wheelhouse/*.whl
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dist-${{ matrix.wheel }}
          path: wheelhouse/*.whl
          if-no-files-found: error
          overwrite: true

  from-source:
    name: Reproducible, and installable from source
    if: contains(inputs.wheels || 'all', 'all')
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-nox
      - run: nox -s reproducible -- cp313-manylinux_x86_64
      - run: nox -s installs
        env:
          # pip's partial clone of this shallow checkout would start git fetches without end.
          PIP_NO_PARTIAL_CLONE_FOR_BROKEN_GIT_SERVER: "1"
