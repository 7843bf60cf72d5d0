// The ways to run a `GateConv`, of which `prepare` takes the fastest. Each is given the weights'
// streams. It can run on that queue at once, and on others when that one has finished.
#pragma once

#include "bitspike/gpu/steps.hpp"
#include "bitspike/gpu/steps/streams/gate_conv.h"
#include "bitspike/gpu/steps/streams/sending.hpp"

namespace bitspike::detail::gpu {

/// Gate by gate, 32 cycles at a time. Unless it is `specialised`, all steps share one program.
std::unique_ptr<Kernel> prepare_gates(const Target& target, DeviceQueue& queue,
                                      const GateConv& step, const Buffer& weights,
                                      bool specialised);
Cost gates_cost(const Target& target, const GateConv& step);

/// For a conditional multiplier with a counter-adder, from a table of its products.
std::unique_ptr<Kernel> prepare_conditional_counter(const Target& target, DeviceQueue& own,
                                                    const GateConv& step, const Buffer& streams);
Cost conditional_counter_cost(const Target& target, const GateConv& step);

/// Whether no weight has a one on both rails in a cycle.
bool rails_are_disjoint(const GateConv& step, const Tensor<u64>& weights);

/// Whether the result is a count of ANDs, of the streams or of others made from them.
bool is_plain_count(const GateConv& step, bool has_disjoint_rails);
Cost plain_count_cost(const Target& target, const GateConv& step);
/// By the tier's product.
std::unique_ptr<Kernel> prepare_plain_count(const Target& target, DeviceQueue& queue,
                                            const GateConv& step, const Buffer& weights);

/// Whether the result follows from a count of ANDs for each cycle and group.
bool counts_by_cycle(const GateConv& step, bool has_disjoint_rails);
Cost cycle_product_cost(const Target& target, const GateConv& step);
/// Whether the kernel for its kind of adder passes a self-test on the tier.
bool multiplies_cycles(const Target& target, const GateConv& step);
/// Needs tensor cores.
std::unique_ptr<Kernel> prepare_cycle_product(const Target& target, DeviceQueue& own,
                                              const GateConv& step, const Buffer& streams);

/// Of an approximate counter that sends: an exact one that sends the same, given other streams.
std::optional<GateConv> without_pairs(const GateConv& step, bool has_disjoint_rails);
/// As that one, by `prepare_cycle_product`.
std::unique_ptr<Kernel> prepare_pairs_by_cycle(const Target& target, DeviceQueue& own,
                                               const GateConv& step, const Buffer& weights);

/// Each run makes the generated weights' streams again, about `part_bytes` at a time.
std::unique_ptr<Kernel> prepare_in_parts(const Target& target, const GateConv& step,
                                         i64 part_bytes);

/// A kernel of gate_layout.cl.
const Function& gate_layout_function(const Target& target, const char* name);

/// The padded axis, or where most of that is never read, each output's input for each tap.
Axis staged_axis(const Axis& axis);
GateLayout gate_layout_of(const GateConv& step);
CounterAdder counter_adder_of(const GateConv& step);
u32 output_of(const GateConv& step);
/// The `make_group` of gate_terms.cl, if the step has a tree.
std::string tree_source(const GateConv& step);

constexpr i64 blocks_for(i64 length) { return ceil_div(length, 32); }

}  // namespace bitspike::detail::gpu
