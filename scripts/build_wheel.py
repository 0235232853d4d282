#!/usr/bin/env python3
"""Build the portable wheel for the Python that runs this script, into dist/. It needs micromamba.

The compiler, a glibc sysroot and the libraries come from conda-forge, and are kept in build/wheel. The libraries are
resolved once: delete build/wheel to get their latest releases.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIRECTORY = ROOT / "build/wheel"
MACHINE = platform.machine()
CONDA_PLATFORM = "linux-64" if MACHINE == "x86_64" else f"linux-{MACHINE}"
GLIBC_VERSION = "2.28"

TOOLS = [
    f"gcc_impl_{CONDA_PLATFORM}=16",
    f"gxx_impl_{CONDA_PLATFORM}=16",
    f"sysroot_{CONDA_PLATFORM}={GLIBC_VERSION}",
    "patchelf",
    "pkg-config",
]
LIBRARIES = [
    *("brotli", "expat", "isa-l", "jansson", "libdeflate", "libedit", "libmicrohttpd", "libpq", "librdkafka"),
    *("libutf8proc", "lz4-c", "mariadb-connector-c", "openssl", "pcre2", "snappy", "xxhash", "yaml", "zlib", "zstd"),
    # Later builds of these link to ICU, which is 40 MB and needs a newer libstdc++ than manylinux guarantees.
    "libcurl=8.21.0=*_1",
    "libsqlite<3.51.1",
]
# The libraries read configuration and plugins from their prefix, which therefore must not be a path that a user of the
# target machine could create.
RUNTIME_PREFIX = "/nonexistent"

TOOLS_PREFIX = BUILD_DIRECTORY / "tools"
LIBRARY_ROOT = BUILD_DIRECTORY / "root"
LIBRARY_PREFIX = LIBRARY_ROOT / RUNTIME_PREFIX.lstrip("/")


def ensure_conda_environment(prefix: Path, arguments: list[str]) -> None:
    stamp = prefix / ".arguments"
    if stamp.exists() and stamp.read_text() == repr(arguments):
        return
    shutil.rmtree(prefix, ignore_errors=True)
    command = ["micromamba", "create", "-q", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *arguments], check=True)
    stamp.write_text(repr(arguments))


def ensure_build_frontend() -> Path:
    """Return the bin directory of a virtual environment with the Python tools."""
    directory = BUILD_DIRECTORY / f"venv-{sys.implementation.cache_tag}{sys.abiflags}"
    if not (directory / "bin/auditwheel").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        packages = ["auditwheel", "cmake", "ninja", "scikit-build-core"]
        subprocess.run([directory / "bin/pip", "install", "-q", "--disable-pip-version-check", *packages], check=True)
    return directory / "bin"


def collect_licenses() -> None:
    for record_path in (LIBRARY_PREFIX / "conda-meta").glob("*.json"):
        record = json.loads(record_path.read_text())
        source = Path(record["extracted_package_dir"], "info/licenses")
        if source.exists():
            shutil.copytree(
                source, LIBRARY_PREFIX / f"licenses/{record['name']}-{record['version']}", dirs_exist_ok=True
            )


def main() -> None:
    ensure_conda_environment(TOOLS_PREFIX, TOOLS)
    ensure_conda_environment(LIBRARY_PREFIX, ["--relocate-prefix", RUNTIME_PREFIX, *LIBRARIES])
    # conda-forge's snappy has no pkg-config file. The engine needs only its header.
    (LIBRARY_PREFIX / "lib/pkgconfig/snappy.pc").write_text("Name: snappy\nDescription: snappy\nVersion: 1\n")
    collect_licenses()
    frontend = ensure_build_frontend()
    library_path = f"{LIBRARY_PREFIX}/lib:{LIBRARY_PREFIX}/lib/mariadb"
    environment = os.environ | {
        "PATH": f"{frontend}:{TOOLS_PREFIX}/bin:{os.environ['PATH']}",
        "CC": f"{MACHINE}-conda-linux-gnu-gcc",
        "CXX": f"{MACHINE}-conda-linux-gnu-g++",
        "LDFLAGS": f"-static-libgcc -Wl,-rpath-link,{library_path}",
        "PKG_CONFIG": f"{TOOLS_PREFIX}/bin/pkg-config.bin",  # The wrapper adds the tools' own prefix.
        "PKG_CONFIG_LIBDIR": f"{LIBRARY_PREFIX}/lib/pkgconfig",
        "PKG_CONFIG_PATH": "",
        "PKG_CONFIG_SYSROOT_DIR": str(LIBRARY_ROOT),
        "AUDITWHEEL_LD_LIBRARY_PATH": library_path,
    }
    unrepaired_directory = BUILD_DIRECTORY / "unrepaired"
    shutil.rmtree(unrepaired_directory, ignore_errors=True)
    settings = [f"-Cbuild-dir={BUILD_DIRECTORY}/cmake", f"-Ccmake.define.TAILRACE_BUNDLE_PREFIX={LIBRARY_PREFIX}"]
    build_options = ["--no-deps", "--no-build-isolation", "--disable-pip-version-check", *settings]
    subprocess.run(
        [frontend / "pip", "wheel", *build_options, "-w", unrepaired_directory, ROOT], env=environment, check=True
    )
    policy = f"manylinux_{GLIBC_VERSION.replace('.', '_')}_{MACHINE}"
    repair = ["repair", "--plat", policy, "--only-plat", "-w", str(ROOT / "dist"), *unrepaired_directory.glob("*.whl")]
    subprocess.run([frontend / "auditwheel", *map(str, repair)], env=environment, check=True)


if __name__ == "__main__":
    main()
