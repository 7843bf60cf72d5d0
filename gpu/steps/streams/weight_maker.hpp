#pragma once

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/gpu/steps/streams/generate.hpp"

namespace bitspike::detail::gpu {

/// Makes what `GateConv::weights` would, for some filters, from `GateConv::generated`.
class WeightMaker {
 public:
  WeightMaker(const Target& target, DeviceQueue& queue, const GateConv& step,
              const GeneratedWeights& weights);

  /// A part has both rails of a filter, or neither.
  Buffer streams(DeviceQueue& queue, FilterPart part) const;

 private:
  const Function& function_;
  i64 groups_, words_;
  WeightBank weights_;
  Lines lines_;
  Buffer levels_, places_, passed_;
};

}  // namespace bitspike::detail::gpu
