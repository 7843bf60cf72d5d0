"""Layers with state. A network that has one runs on (batch, steps, ...). Both are float32."""

from numpy.typing import ArrayLike

from .basic import Layer


class CausalConvLayer(Layer, kind="causalconv"):
    """SiLU of a depthwise sum over the latest steps of (channels,), as ``ops.causal_conv1d``.

    ``weights`` is (channels, taps), with the newest tap last. Its state is "window".
    """

    weights: ArrayLike


class GatedDeltaLayer(Layer, kind="gateddelta"):
    """A fast-weight memory, as ``ops.gated_delta`` with ``scale=output_scale``.

    The five edges into its node are, in order: queries and keys (heads * dk,), values
    (heads * dv,), decays and betas (heads,). It returns (heads * dv,). Its state is "memory".
    """

    output_scale: float = 1.0
