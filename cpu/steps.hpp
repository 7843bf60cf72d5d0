// One driver for each step. It divides the work, and leaves the inner loops to an `Isa`.
#pragma once

#include "bitspike/core/backend.hpp"
#include "bitspike/cpu/backends.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

std::unique_ptr<Kernel> drive(const Isa& isa, const Transpose& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Pool& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Activation& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Softmax& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Gather& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Rescale& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const RealConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const CountConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const StochasticConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Elementwise& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Sum& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const IntConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const CausalConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const GatedDelta& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const PackSpikes& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const SpikeTrains& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const SpikeDense& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const StreamBits& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const CycleConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Delay& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Neurons& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const PlasticDense& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const StdpUpdate& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Quantise& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Generate& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Corrupt& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const GateConv& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const CombineRails& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Logic& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const ShiftStream& step);
std::unique_ptr<Kernel> drive(const Isa& isa, const Machine& step);

/// Looks the counts up in a table. Null if no table beats `seconds_to_beat` for a sample.
std::unique_ptr<Kernel> drive_by_table(const Isa& isa, const StochasticConv& step,
                                       double seconds_to_beat);

}  // namespace bitspike::detail::cpu
