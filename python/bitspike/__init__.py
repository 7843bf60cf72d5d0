"""What a trained network computes, bit for bit, as stochastic or spiking hardware."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

try:
    from ._core import version as _version
except ImportError as error:
    if "hdf5" in str(error).lower():
        error.add_note("bitspike needs HDF5. On Debian and Ubuntu: apt-get install libhdf5-dev")
    raise

from . import adders, blocks, circuits, hardware, metrics, neurons, ops, plot, spikes
from ._bitstream.device_array import DeviceArray
from ._bitstream.devices import Device, devices, set_threads, threads
from ._bitstream.generators import Halton, Lfsr, Philox, Ramp, Sobol, Table
from ._bitstream.streams import Streams, encode
from ._conversion import to_spiking
from ._demo import load_demo
from ._design.designs import Fixed, Float, Stochastic
from ._design.parts import Faults, Levels, Link
from ._diagnosis import Lengths, diagnose, find_lengths
from ._layers.basic import (
    AvgPoolLayer,
    ConvLayer,
    DenseLayer,
    FlattenLayer,
    MaxPoolLayer,
    ReluLayer,
    SumPoolLayer,
)
from ._layers.equations import NeuronLayer
from ._layers.float_layers import (
    BatchNormLayer,
    ClipLayer,
    ConcatLayer,
    ElementwiseLayer,
    EluLayer,
    ErfLayer,
    GatherLayer,
    GeluLayer,
    HardSigmoidLayer,
    HardSwishLayer,
    LayerNormLayer,
    LeakyReluLayer,
    MeanLayer,
    PadLayer,
    ResampleLayer,
    ReshapeLayer,
    SigmoidLayer,
    SoftmaxLayer,
    SqrtLayer,
    TanhLayer,
    TransposeLayer,
)
from ._layers.matmul import MatMulLayer
from ._layers.neurons import DelayLayer, LifLayer
from ._layers.quantise import QuantiseLayer
from ._layers.sequences import CausalConvLayer, GatedDeltaLayer
from ._load import from_torch, load
from ._network import Network
from ._run.learning import Stdp, learn
from ._run.record import Record
from ._run.result import Clipping, Result, Stopped
from ._run.simulator import Simulator
from ._run.state import State
from ._sweep import sweep
from ._trace.reader import Trace
from ._trace.verify import Verification, assert_replays, compare, verify
from ._tune import tune
from .metrics import scc

__version__ = _version

__all__ = [
    "AvgPoolLayer",
    "BatchNormLayer",
    "CausalConvLayer",
    "ClipLayer",
    "Clipping",
    "ConcatLayer",
    "ConvLayer",
    "DelayLayer",
    "DenseLayer",
    "Device",
    "DeviceArray",
    "ElementwiseLayer",
    "EluLayer",
    "ErfLayer",
    "Faults",
    "Fixed",
    "FlattenLayer",
    "Float",
    "GatedDeltaLayer",
    "GatherLayer",
    "GeluLayer",
    "Halton",
    "HardSigmoidLayer",
    "HardSwishLayer",
    "LayerNormLayer",
    "LeakyReluLayer",
    "Lengths",
    "Levels",
    "Lfsr",
    "LifLayer",
    "Link",
    "MatMulLayer",
    "MaxPoolLayer",
    "MeanLayer",
    "Network",
    "NeuronLayer",
    "PadLayer",
    "Philox",
    "QuantiseLayer",
    "Ramp",
    "Record",
    "ReluLayer",
    "ResampleLayer",
    "ReshapeLayer",
    "Result",
    "SigmoidLayer",
    "Simulator",
    "Sobol",
    "SoftmaxLayer",
    "SqrtLayer",
    "State",
    "Stdp",
    "Stochastic",
    "Stopped",
    "Streams",
    "SumPoolLayer",
    "Table",
    "TanhLayer",
    "Trace",
    "TransposeLayer",
    "Verification",
    "adders",
    "assert_replays",
    "blocks",
    "circuits",
    "compare",
    "devices",
    "diagnose",
    "encode",
    "find_lengths",
    "from_torch",
    "hardware",
    "learn",
    "load",
    "load_demo",
    "metrics",
    "neurons",
    "ops",
    "plot",
    "scc",
    "set_threads",
    "spikes",
    "sweep",
    "threads",
    "to_spiking",
    "tune",
    "verify",
]


def __getattr__(name: str) -> _ModuleType:
    # PyTorch takes seconds to import, and is an extra.
    if name == "torch":
        return _import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
