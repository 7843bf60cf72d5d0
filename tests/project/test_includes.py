"""The direction of includes between folders, as docs/architecture.md gives it."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

MAY_INCLUDE = {
    "core": {"core"},
    "cpu": {"core", "cpu"},
    "gpu": {"core", "gpu"},
    "bitstream": {"core", "cpu", "bitstream"},
    "ops": {"core", "bitstream", "ops"},
    "layers": {"core", "cpu", "bitstream", "layers"},
    "engine": {"core", "cpu", "gpu", "bitstream", "ops", "layers", "engine"},
}
# Where alone each of these outside headers may appear.
HOMES = {
    r"CL/": ("gpu/",),
    r"hdf5|H5": ("engine/files/hdf5/",),
    r"Eigen/": ("core/eigen.hpp", "engine/"),
    r"\w*intrin\.h|arm_neon\.h": ("cpu/isa/",),
    r"pybind11/|Python\.h": (),
}


def is_allowed(file, header):
    if header.startswith("bitspike/"):
        if file.startswith("core/rules/"):
            return header.startswith("bitspike/core/rules/")
        if header == "bitspike/core/eigen.hpp":
            return file.startswith("engine/")
        return header.split("/")[1] in MAY_INCLUDE[file.split("/")[0]]
    homes = [places for pattern, places in HOMES.items() if re.match(pattern, header)]
    return ".." not in header and all(file.startswith(places) for places in homes)


def test_each_folder_includes_only_what_it_may():
    includes = [
        (path.relative_to(REPOSITORY).as_posix(), header)
        for folder in MAY_INCLUDE
        for path in (REPOSITORY / folder).rglob("*.*")
        for header in re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)', path.read_text(), re.MULTILINE)
    ]
    assert {file.split("/")[0] for file, _ in includes} == set(MAY_INCLUDE)
    assert [pair for pair in includes if not is_allowed(*pair)] == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("core/tensor.hpp", "bitspike/cpu/backends.hpp"),
        ("gpu/backends.cpp", "bitspike/cpu/backends.hpp"),
        ("core/tensor.hpp", "bitspike/layers/layer.hpp"),
        ("gpu/driver/queue.cpp", "bitspike/bitstream/streams.hpp"),
        ("layers/dense.cpp", "bitspike/gpu/backends.hpp"),
        ("layers/dense.cpp", "../engine/network/network.hpp"),
        ("layers/dense.cpp", "hdf5.h"),
        ("layers/dense.cpp", "immintrin.h"),
        ("cpu/isa/avx2.cpp", "bitspike/core/eigen.hpp"),
        ("core/rules/exp.h", "bitspike/core/shape.hpp"),
        ("engine/network/network.cpp", "pybind11/pybind11.h"),
    ],
)
def test_a_wrong_include_would_be_noticed(file, header):
    assert not is_allowed(file, header)
