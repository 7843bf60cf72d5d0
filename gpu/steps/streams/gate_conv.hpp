// The two ways to run a `GateConv`, of which `prepare` takes the faster.
#pragma once

#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {

/// Gate by gate, 32 cycles at a time. Unless it is `specialised`, all steps share one program.
/// It can run on this queue at once, and on others when this one has finished.
std::unique_ptr<Kernel> prepare_gates(const Target& target, DeviceQueue& queue,
                                      const GateConv& step, const Buffer& weights,
                                      bool specialised);
Cost gates_cost(const Target& target, const GateConv& step);

/// Whether the result is a count of ANDs, with the rails as further channels.
bool is_plain_count(const GateConv& step, const Tensor<u64>& weights);
Cost plain_count_cost(const Target& target, const GateConv& step);
/// By the tier's product.
std::unique_ptr<Kernel> prepare_plain_count(const Target& target, DeviceQueue& queue,
                                            const GateConv& step, const Buffer& weights);

/// Each run makes the generated weights' streams again, about `part_bytes` at a time.
std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const GateConv& step,
                                         i64 part_bytes);

/// A kernel of gate_layout.cl.
const Function& gate_layout_function(const Target& target, const char* name);

constexpr i64 blocks_for(i64 length) { return ceil_div(length, 32); }

}  // namespace bitspike::detail::gpu
