// Makes each step ready for an OpenCL device.
#pragma once

#include "bitspike/gpu/steps/streams/product.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Transpose& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Pool& step);
std::unique_ptr<Kernel> prepare(const Target& target, const RealConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const CountConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const StochasticConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Rescale& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Elementwise& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Sum& step);
std::unique_ptr<Kernel> prepare(const Target& target, const IntConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const CausalConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const GatedDelta& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Activation& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Softmax& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Gather& step);
std::unique_ptr<Kernel> prepare(const Target& target, const PackSpikes& step);
std::unique_ptr<Kernel> prepare(const Target& target, const SpikeTrains& step);
std::unique_ptr<Kernel> prepare(const Target& target, const SpikeDense& step);
std::unique_ptr<Kernel> prepare(const Target& target, const StreamBits& step);
std::unique_ptr<Kernel> prepare(const Target& target, const CycleConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Delay& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Neurons& step);
std::unique_ptr<Kernel> prepare(const Target& target, const PlasticDense& step);
std::unique_ptr<Kernel> prepare(const Target& target, const StdpUpdate& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Quantise& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Generate& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Corrupt& step);
std::unique_ptr<Kernel> prepare(const Target& target, const GateConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const CombineRails& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Logic& step);
std::unique_ptr<Kernel> prepare(const Target& target, const ShiftStream& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Machine& step);

}  // namespace bitspike::detail::gpu
