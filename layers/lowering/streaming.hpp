// A chain of plain layers that stream runs a cycle in each step, which is faster than whole streams
// and sends the same bits.
#pragma once

#include "bitspike/layers/layer.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// Whether the layer adds up streams, and so needs a range for those that it is given.
bool adds_streams(const Layer& layer);

/// Whether it has a circuit at that stage, which is behind a dense or convolution layer.
bool streams_by_steps(const Layer& layer, Stage stage);

/// That of a design that streams, with its widths filled in.
NeuronFormat counter_adder_format(const Stochastic& design);

/// For a layer at `Stage::streams`. A stream is levels of -1, 0 or 1, whose unit is its range.
Value lower_streaming(Lowering& lowering, const Layer& layer, const Value& input);

}  // namespace bitspike::detail
