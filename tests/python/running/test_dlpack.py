"""Arrays to and from other libraries, in host memory. test_cuda.py has those on a GPU."""

import gc
import weakref

import numpy as np
import pytest
import torch

import bitspike as bs
from bitspike import _core


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int32, np.uint32])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 1, 3)])
def test_numpy_shares_an_array_and_cannot_change_it(dtype, shape, rng):
    values = np.array(rng.integers(0, 100, shape), dtype)
    array = bs.DeviceArray(values, "cpu")
    shared = np.from_dlpack(array)
    assert shared.dtype == dtype and shared.shape == shape and np.array_equal(shared, values)
    assert not shared.flags.writeable
    assert np.shares_memory(shared, array.numpy()) == (values.size > 0)


def test_a_tensor_outlives_the_result_that_it_shares(cnn, images):
    simulator = bs.Simulator(cnn, bs.Float(), device="cpu")
    outputs = simulator.run(images, download=False).device_outputs
    tensor, unversioned = torch.from_dlpack(outputs), torch.from_dlpack(outputs.__dlpack__())
    assert tensor.data_ptr() == unversioned.data_ptr() == outputs.numpy().ctypes.data
    del outputs, unversioned
    simulator.run(-images, download=False)
    assert np.array_equal(tensor, simulator.run(images).outputs)


def test_a_copy_is_the_callers_own_from_any_device(device):
    array = bs.DeviceArray([1.0, 2.0], device)
    copy = np.from_dlpack(array, device="cpu", copy=True)
    copy += 1
    assert copy.tolist() == [2, 3] and array.numpy().tolist() == [1, 2]
    with pytest.raises(BufferError, match="cannot be shared with device"):
        array.__dlpack__(dl_device=(2, 99))
    if device.startswith("opencl"):
        with pytest.raises(BufferError, match="cannot share the memory of opencl"):
            array.__dlpack__()


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_borrowed_array_is_kept_for_as_long_as_it_is_used(version):
    values = np.arange(6, dtype=np.float32)
    alive, capsule = weakref.ref(values), values.__dlpack__(max_version=version)
    borrowed = _core.from_dlpack(capsule, 0)
    assert np.shares_memory(borrowed.numpy(), values)
    with pytest.raises(BufferError, match="has been used"):
        _core.from_dlpack(capsule, 0)
    unused = _core.to_dlpack(borrowed, version is not None, False, None)
    del values, capsule, borrowed
    gc.collect()
    assert alive() is not None
    del unused
    assert alive() is None


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int16, np.uint8, bool])
def test_any_strides_and_types_are_read(dtype, rng):
    whole = rng.integers(0, 3, (4, 5, 6)).astype(dtype)
    for values in whole, whole.T, whole[::-1, 1:, ::-2], whole[1:2, :, 3:4], whole[2, 2]:
        found = _core.from_dlpack(values.__dlpack__(), 0).numpy()
        assert found.dtype == dtype and np.array_equal(found, values)


def test_a_type_that_numpy_lacks_is_refused():
    with pytest.raises(TypeError, match="real numbers that NumPy knows"):
        _core.from_dlpack(torch.ones(2, dtype=torch.bfloat16).__dlpack__(), 0)


def test_an_array_on_a_cuda_device_that_cannot_be_had_goes_through_the_host():
    class Elsewhere:
        def __dlpack_device__(self):
            return 2, 99

        def __array__(self, dtype=None, copy=None):
            return np.ones(2, np.float32)

    assert bs.ops.add(Elsewhere(), 1, device="cpu").tolist() == [2, 2]
