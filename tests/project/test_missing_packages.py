import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bitspike

REPOSITORY = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("option", "package"),
    [
        ("-DCMAKE_CXX_COMPILER=NOTFOUND", "g++"),
        ("-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON", "libeigen3-dev"),
        ("-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON", "libhdf5-dev"),
        ("-DOPENCL_INCLUDE_DIR=", "opencl-c-headers"),
        ("-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON", "python3-dev"),
    ],
)
def test_the_build_names_what_to_install(tmp_path, option, package):
    command = ["cmake", "-S", REPOSITORY, "-B", tmp_path, "-GNinja", "-DBITSPIKE_PYTHON=ON", option]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"apt-get install {package}\n" in done.stderr


def without_library(folder, library, code):
    """Runs a copy of the package whose extension asks for a library that does not exist."""
    copy = shutil.copytree(Path(bitspike.__file__).parent, folder / "bitspike")
    [extension] = copy.glob("_core.*.so")
    content = extension.read_bytes()
    assert library in content
    extension.write_bytes(content.replace(library, library.upper()))
    return subprocess.run([sys.executable, *code], cwd=folder, capture_output=True, text=True)


def test_the_import_names_what_to_install(tmp_path):
    done = without_library(tmp_path, b"libhdf5", ["-c", "import bitspike"])
    assert "apt-get install libhdf5-dev" in done.stderr


def test_without_an_opencl_loader_the_cpu_remains_and_the_package_is_named(tmp_path):
    done = without_library(tmp_path, b"libOpenCL.so", ["-m", "bitspike", "devices"])
    assert done.returncode == 0
    assert "cpu:scalar" in done.stdout
    assert "apt-get install ocl-icd-libopencl1" in done.stdout
