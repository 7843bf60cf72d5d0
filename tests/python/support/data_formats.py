"""Writes data as other programs do."""

import h5py
import numpy as np
import scipy.io

_CLASSES = {"float64": "double", "float32": "single"}


def save_matlab_73(path, **arrays):
    """The arrays have MATLAB's axes, which it stores backwards behind a header."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T
            kind = _CLASSES.get(values.dtype.name, values.dtype.name)
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file, Platform: GLNXA64".ljust(124) + b"\0\2IM")


def save_matlab_7(path, **arrays):
    scipy.io.savemat(path, arrays, do_compression=True)
