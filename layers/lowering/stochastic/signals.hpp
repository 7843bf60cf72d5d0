// What a stochastic layer offers for recording, besides its levels and sums.
#pragma once

#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// It refers to its arguments, which must outlive it.
class StochasticSignals {
 public:
  StochasticSignals(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                    const Shape& output_shape, double range)
      : lowering_(lowering),
        placement_(lowering.placement()),
        design_(design),
        shape_(shape),
        output_shape_(output_shape),
        range_(range) {}

  /// The inputs' streams. The probe has all their axes but that of the words.
  void offer_streams(Probe probe) const;
  /// The same where each input's rails lie together, and the probe lacks their axis too.
  void offer_held_streams(Probe probe, int rails) const;
  void offer_weight_streams(const std::function<Tensor<u64>()>& make) const;

  /// Returns how the output would stand after each cycle.
  Prefixes offer_cycle_counts(const Wiring& wiring, int streams, const Tensor<float>& bias) const;
  /// `ones` is the result of `step`.
  void offer_rail_counts(const GateConv& step, int ones) const;

 private:
  std::string why_no_prefixes(const Wiring& wiring) const;

  Lowering& lowering_;
  const Placement& placement_;
  const Stochastic& design_;
  const Convolution& shape_;
  const Shape& output_shape_;
  double range_;
};

}  // namespace bitspike::detail
