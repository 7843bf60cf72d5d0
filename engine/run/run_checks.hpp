// What a run asks of its arguments. A trace's replay asks the same of the file.
#pragma once

#include "bitspike/engine/simulator.hpp"
#include "bitspike/layers/lowering/program.hpp"

namespace bitspike::detail {

/// For the end of a message that refuses a NaN in sequences.
inline constexpr const char* padding_advice =
    ". If that NaN is padding, give a run its durations. Give calibration as "
    "spikes.Frames(samples, durations), or pad its samples with zeros, as np.nan_to_num does";

void require_batch(const char* what, const Shape& shape, const Network& network);
void require_batch(const char* what, const Inputs& inputs, const Network& network);
/// Samples without an axis of steps, as sequences in which each lasts for `steps`.
Inputs held_for(i64 steps, const char* what, const Inputs& samples, const Network& network);
/// Streams for `reader`, checked, as (batch, ...), or (batch, 2, ...) if they have two rails.
Streams sample_major(const Inputs& inputs, const Network& network, const Stochastic& reader);
/// If `most` is given: that each value is a whole number from 0 to it, within any `durations`.
void require_spikes(const char* what, const Inputs& inputs, std::optional<i64> most,
                    const i64* durations = nullptr);
void require_durations(const Tensor<i64>& durations, const Shape& inputs);
void require_durations(const Tensor<i64>& durations, const Shape& inputs, const Program& program);
void require_sample_range(i64 first_sample, i64 samples);
void require_labels(const Tensor<i64>& labels, i64 samples, const Network& network);

/// The signals asked for, in the order in which they are computed, and then the network's output.
std::vector<Probe> probes_for(const std::vector<Recording>& record, const Network& network,
                              const Program& program);

}  // namespace bitspike::detail
