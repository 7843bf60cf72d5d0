"""The product of two computed values."""

from .basic import Layer


class MatMulLayer(Layer, kind="matmul"):
    """The matrix product of its two edges, (..., rows, depth) and (..., depth, columns).

    The axes in front are the same in both. Under ``Fixed`` and ``Stochastic`` each operand has a
    range of its own, and under ``Stochastic`` the second takes the generator of the weights.

    >>> net = bs.Network(
    ...     {"turned": bs.TransposeLayer((1, 0)), "scores": bs.MatMulLayer()},
    ...     input_shape=(2, 3),
    ...     edges=[("input", "turned"), ("input", "scores"), ("turned", "scores")],
    ... )
    >>> sim = bs.Simulator(net, bs.Stochastic(256), ranges={"scores": (1.0, 2.0)})
    >>> sim.run([[[1.0, 0.0, -0.5], [0.0, 0.5, 1.0]]]).outputs
    array([[[ 1.25, -0.5 ],
            [-0.5 ,  1.25]]], dtype=float32)
    """
