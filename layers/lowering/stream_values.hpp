// Values that are whole streams: how they are made, changed to suit a reader, and counted. The
// design of the lowering's placement gives the length and the counter-adders.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

const Stochastic& stream_design(const Lowering& lowering);

/// `range` is what all ones stand for.
Value stream_value(const Lowering& lowering, int id, const Shape& shape, double range, Wires wires);

/// Counter-adders that take counts of up to `largest`, in these `units`, to `needs`.
Sending scaled_sending(Lowering& lowering, const std::vector<double>& units,
                       const Tensor<float>& bias, i64 largest, const StreamNeeds& needs);

/// What such counter-adders have sent, in the coding of `needs`.
Value as_needed(Lowering& lowering, int sent, const Shape& shape, const StreamNeeds& needs);

/// The counts under each window go to the senders, which have no offsets yet. Their scales repeat.
int send_sums(Lowering& lowering, const Window& window, const std::vector<Value>& operands,
              const std::vector<i32>& weights, Sending sends);

/// The sum under each window, of each operand times its factor, through a counter-adder.
Value added_streams(Lowering& lowering, const Window& window, const Shape& shape,
                    const std::vector<Value>& operands, const std::vector<double>& factors,
                    StreamNeeds needs);

/// One that covers each element alone.
Window single_window(const Shape& shape);

/// The same streams, or else others made from them that have all that `needs` says.
Value recoded(Lowering& lowering, const Value& streams, const StreamNeeds& needs);

/// Reals, and streams of those.
Value counted(Lowering& lowering, const Value& streams);
Value encoded(Lowering& lowering, const Value& reals, const StreamNeeds& needs,
              const Generator& generator);

/// By the generator of the design's link.
Value regenerated(Lowering& lowering, const Value& reals, const StreamNeeds& needs);

/// Tap `taps[t]` of each window in cycle t. A padded one stands for 0.
Value selected(Lowering& lowering, const Value& streams, const Window& window,
               const std::vector<i64>& taps);

}  // namespace bitspike::detail
