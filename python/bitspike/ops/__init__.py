"""Single operations. Each gives the same bits on every device.

Operations on numbers take NumPy arrays, or anything like them, and return NumPy arrays. If an
operand is a ``DeviceArray``, they run on its device by default and return ``DeviceArray`` too.
"""

from ._convolution import conv2d, conv2d_int8
from ._counts import conv2d_counts, dense_counts
from ._elementwise import add, divide, multiply, subtract, sum
from ._sequences import causal_conv1d, gated_delta

__all__ = [
    "add",
    "causal_conv1d",
    "conv2d",
    "conv2d_counts",
    "conv2d_int8",
    "dense_counts",
    "divide",
    "gated_delta",
    "multiply",
    "subtract",
    "sum",
]
