"""Operations with state. T calls of one step equal one call of T steps, bit for bit."""

from typing import Any

from .. import _arguments, _core
from ._call import Call, Operand, Where, reals


def causal_conv1d(
    x: Operand, w: Operand, window: Operand | None = None, *, device: Where = None
) -> tuple[Any, Any]:
    """Return SiLU of a depthwise sum over the latest steps, and the window after the last.

    ``x`` is (batch, steps, channels) and ``w`` is (channels, taps), with the newest tap last. The
    window is (batch, channels, taps - 1), oldest first, and zeros by default. The one given is
    never changed.

    >>> y, window = bs.ops.causal_conv1d([[[1], [2], [3]]], [[0, 20, 10]])
    >>> y.ravel().round(), window
    (array([10., 40., 70.], dtype=float32), array([[[2., 3.]]], dtype=float32))
    """
    call = Call(device, x, w, window)
    start = None if window is None else reals("window", window)
    made = _core.causal_conv1d(reals("x", x), reals("w", w), start, call.device)
    return call.result(made.output), call.result(made.state)


def gated_delta(
    q: Operand,
    k: Operand,
    v: Operand,
    decay: Operand,
    beta: Operand,
    state: Operand | None = None,
    scale: float = 1,
    *,
    device: Where = None,
) -> tuple[Any, Any]:
    """Write to and read from a fast-weight memory. Return what is read, and the last state.

    Each step does ``S = decay * S; S += beta * outer(v - S @ k, k); y = scale * S @ q``. ``q`` and
    ``k`` are (batch, steps, heads, dk), ``v`` is (batch, steps, heads, dv), and ``decay`` and
    ``beta`` are (batch, steps, heads). The state is (batch, heads, dv, dk), and zeros by default.
    The one given is never changed.

    >>> key, one = [[[[0, 1]]]], [[[1]]]
    >>> _, state = bs.ops.gated_delta(key, key, [[[[5, 6, 7]]]], one, one)
    >>> bs.ops.gated_delta(key, key, [[[[0, 0, 0]]]], one, [[[0]]], state)[0]
    array([[[[5., 6., 7.]]]], dtype=float32)
    """
    call = Call(device, q, k, v, decay, beta, state)
    made = _core.gated_delta(
        reals("q", q),
        reals("k", k),
        reals("v", v),
        reals("decay", decay),
        reals("beta", beta),
        None if state is None else reals("state", state),
        _arguments.real("scale", scale),
        call.device,
    )
    return call.result(made.output), call.result(made.state)
