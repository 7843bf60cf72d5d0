import itertools

import ml_dtypes
import numpy as np
import pytest

import bitspike as bs
from array_users import use_everywhere


def unaligned(values):
    return np.frombuffer(b"\0" + values.astype("f4").tobytes(), "f4", offset=1).reshape(
        values.shape
    )


LAYOUTS = {
    "list": np.ndarray.tolist,
    "fortran": lambda values: np.asfortranarray(values, np.float32),
    "strided": lambda values: np.repeat(values.astype(np.float32), 2, -1)[..., ::2],
    "reversed": lambda values: np.flip(np.flip(values).astype(np.float32)),
    "objects": lambda values: values.astype(object),
    "an empty mask": lambda values: np.ma.masked_array(values, False),
    "read-only and unaligned": unaligned,
}


@pytest.fixture(scope="module")
def expected():
    return use_everywhere(lambda values: values.astype(np.float32))


@pytest.mark.parametrize(
    "dtype", [bool, "i1", "u2", ">i4", "u8", "f2", ">f4", ">f8", np.longdouble, ml_dtypes.bfloat16]
)
def test_any_real_dtype(expected, dtype):
    assert use_everywhere(lambda values: values.astype(dtype)) == expected


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(expected, layout):
    assert use_everywhere(layout) == expected


def test_mapped_files(expected, tmp_path):
    numbers = itertools.count()

    def mapped(values):
        np.save(file := tmp_path / f"{next(numbers)}.npy", values.astype(np.float32))
        return np.load(file, mmap_mode="r")

    assert use_everywhere(mapped) == expected


def test_an_integer_state_keeps_its_type_in_either_byte_order():
    assert bs.State({"a": {"voltage": np.array([[3]], ">i4")}})["a"]["voltage"].dtype == np.int32


def test_arrays_without_axes_are_numbers():
    assert bs.MaxPoolLayer(np.array(2)).kernel == (2, 2)
    assert bs.LeakyReluLayer(np.array(0.5)).slope == 0.5


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[1, 2], [3]], "the rows of weights must be equally long"),
        (np.ma.masked_equal([[1, 2]], 2), "weights has masked values"),
        (np.array([[1, "2"]], object), "not of object"),
        ([[1j]], "not of complex128"),
        (np.zeros((1, 1), [("x", "f4")]), "real numbers"),
        (iter([[1]]), "not list_iterator"),
    ],
)
def test_what_is_no_array_of_reals_is_refused(weights, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bs.DenseLayer(weights)
