"""A stand-in for the manylinux_2_28 image, for machines that reach no container registry.

The image holds glibc 2.28 and links into /opt, where conda-forge's GCC and Pythons are mounted.
The container has no network: its packages are downloaded beforehand.
"""

import hashlib
import shlex
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

import nox

from tools import conda_forge, local_build
from tools.project import TOOLCHAINS, empty_folder, offline_requirements, require_program

# conda-forge has no free-threaded 3.15.
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")

HOME = TOOLCHAINS / "manylinux"
OPT = HOME / "opt"
PACKAGES = HOME / "packages"
IMAGE = (
    f"localhost/cudrive-manylinux:{hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]}"
)

TRIPLE = "x86_64-conda-linux-gnu"
COMPILER = ("gxx_linux-64=14", "sysroot_linux-64=2.28")
COMPILER_PROGRAMS = ("ar", "c++", "cc", "g++", "gcc", "ld", "nm", "objdump", "ranlib", "strip")
UTILITIES = (
    *("bash", "coreutils", "findutils", "grep", "sed", "tar", "which"),
    *("auditwheel", "ccache", "patchelf", "python=3.12"),
)

CONTAINERS_CONF = """\
# The default runtime and limits need privileges that many virtual machines do not give.
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
"""


def prepare(session: nox.Session, pythons: Sequence[str], *, cached: bool) -> dict[str, str]:
    """Set up the image for these Pythons, and return the variables that select it."""
    for name in ("podman", "runc"):
        require_program(session, name, "On Debian or Ubuntu: apt-get install podman runc")
    conda_forge.without_rpath(_install(session, "gcc", COMPILER))
    _install(session, "base", UTILITIES)
    # cibuildwheel runs its own helpers with this one.
    _install(session, "python/cp39-cp39", [conda_forge.python_package("3.9")])
    for version in pythons:
        tag = "cp" + version.replace(".", "")
        packages = [conda_forge.python_package(version), "pip", "python-build>=1.6"]
        prefix = _install(session, f"python/{tag.removesuffix('t')}-{tag}", packages)
        _download_packages(session, prefix / "bin" / "python")

    podman = _podman_settings()
    if not session.run(
        "podman", "images", "--quiet", "--filter", f"reference={IMAGE}",
        env=podman, external=True, silent=True, stderr=None,
    ):  # fmt: skip
        _import_image(session, podman)
    return podman | _cibuildwheel_settings(cached=cached)


def _install(session: nox.Session, name: str, packages: Sequence[str]) -> Path:
    options = [f"--relocate-prefix=/opt/{name}"]
    return conda_forge.environment(session, OPT / name, packages, options)


def _download_packages(session: nox.Session, python: Path) -> None:
    for requirements in offline_requirements("virtualenv"):
        session.run(
            *(python, "-m", "pip", "download", "--only-binary=:all:", "--dest", PACKAGES),
            *requirements,
            external=True,
            silent=True,
        )


def _podman_settings() -> dict[str, str]:
    containers, storage = HOME / "containers.conf", HOME / "storage.conf"
    containers.write_text(CONTAINERS_CONF)
    storage.write_text(
        f"[storage]\ndriver = 'overlay'\n"
        f"graphroot = '{HOME / 'storage'}'\nrunroot = '{HOME / 'run'}'\n"
    )
    return {"CONTAINERS_CONF": str(containers), "CONTAINERS_STORAGE_CONF": str(storage)}


def _import_image(session: nox.Session, podman: dict[str, str]) -> None:
    root = empty_folder(HOME / "root")
    shutil.copytree(OPT / "gcc" / TRIPLE / "sysroot" / "lib64", root / "lib64", symlinks=True)
    for library in ("libgcc_s.so.1", "libstdc++.so.6"):
        shutil.copy(OPT / "gcc" / "lib" / library, root / "lib64")
    for folder in ("etc", "root", "tmp", "usr/bin"):
        (root / folder).mkdir(parents=True)
    (root / "etc" / "passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    (root / "etc" / "group").write_text("root:x:0:\n")
    (root / "bin").symlink_to("usr/bin")
    links = {path.name: f"/opt/base/bin/{path.name}" for path in (OPT / "base" / "bin").iterdir()}
    links |= {name: f"/opt/gcc/bin/{TRIPLE}-{name}" for name in COMPILER_PROGRAMS}
    for name, target in (links | {"sh": "bash"}).items():
        (root / "usr" / "bin" / name).symlink_to(target)

    archive = HOME / "root.tar"
    with tarfile.open(archive, "w") as tar:
        tar.add(root, ".")
    session.run(
        *("podman", "import", "--quiet", "--change=ENV PATH=/usr/bin"),
        *("--change=ENV AUDITWHEEL_PLAT=manylinux_2_28_x86_64", archive, IMAGE),
        env=podman,
        external=True,
    )


def _cibuildwheel_settings(*, cached: bool) -> dict[str, str]:
    arguments = [
        *("--pull=never", "--network=none", f"--volume={OPT}:/opt:O"),
        *(f"--volume={PACKAGES}:/packages:ro", "--env=PIP_FIND_LINKS=/packages"),
        "--env=PIP_NO_INDEX=1",
    ]
    frontend = local_build.RELEASE_FRONTEND
    if cached:
        (HOME / "ccache").mkdir(exist_ok=True)
        arguments += [
            *(f"--volume={HOME / 'ccache'}:/ccache", "--env=CCACHE_DIR=/ccache"),
            *("--env=CCACHE_BASEDIR=/tmp", "--env=CMAKE_CXX_COMPILER_LAUNCHER=ccache"),
        ]
        frontend += " --env-dir=/tmp/build-env"
    return {
        "CIBW_CONTAINER_ENGINE": (
            f"podman; disable_host_mount: true; create_args: {shlex.join(arguments)}"
        ),
        "CIBW_MANYLINUX_X86_64_IMAGE": IMAGE,
        "CIBW_BUILD_FRONTEND": frontend,
        # The versions that cibuildwheel pins are not among the downloaded packages.
        "CIBW_DEPENDENCY_VERSIONS": "latest",
    }
