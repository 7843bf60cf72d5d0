// The plain descriptors that layers and operations lower to, and that back ends execute.
//
// Every operand is a batch: one sample after another, without gaps. Images are channels-last,
// (rows, columns, channels). A stream is `words_for(length)` 64-bit words.
#pragma once

#include "bitspike/core/steps/matmul.hpp"
#include "bitspike/core/steps/numbers.hpp"
#include "bitspike/core/steps/passed_streams.hpp"
#include "bitspike/core/steps/spikes.hpp"
#include "bitspike/core/steps/streams.hpp"
#include "bitspike/core/steps/weights.hpp"

namespace bitspike::detail {

/// The one list of the kinds. Each says its `output_bytes`, and its `state_bytes` if it has state.
using Step = std::variant<
    // Numbers
    Transpose, Elementwise, Sum, Activation, Softmax, Gather, Resample, Pool, Quantise, Rescale,
    RealConv, IntConv, MatMul, CausalConv, GatedDelta, LevelWeights,
    // Streams
    Generate, LoadLevels, SelectBits, Corrupt, CountConv, StochasticConv, GateConv, CombineRails,
    Logic, ShiftStream, Machine,
    // Passed streams
    SumStreams, MaxStreams, ToggleStreams, SelectStreams, CountStreams,
    // Spikes
    PackSpikes, SpikeTrains, StreamBits, Delay, SpikeDense, CycleConv, Neurons, SpikeDelivery,
    PlasticDense, StdpUpdate,
    // Streaming
    PackRails, UnpackRails, StreamConv, RunningMaximum>;

/// The size of one sample of the step's result.
i64 output_bytes(const Step& step);

/// The size of each slot of one sequence's state. Most steps have none.
std::vector<i64> state_bytes(const Step& step);

/// Set if its result is those, which have no row for each sample.
std::optional<Rails> made_rails(const Step& step);

/// A machine's moves over as many `cycles` at a time as keep them in the nearest cache.
struct StridingTable {
  explicit StridingTable(const Machine& step);

  int cycles = 8;
  u32 first_row;
  /// A state's row is by `cycles` bits of each operand. An entry is 256 times where the next
  /// state's row starts, plus the output bits.
  std::vector<u32> entries;
};

}  // namespace bitspike::detail
