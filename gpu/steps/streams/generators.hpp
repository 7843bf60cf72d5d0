// Streams from generators of their own. See generators.cl.
#pragma once

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {

/// Philox takes as long to make a word as memory takes to read so many.
inline constexpr i64 philox_reads = 30;

/// A kernel of generators.cl or gate_steps.cl.
const Function& circuit_function(const Target& target, const char* name);

/// One period of a source, made resident.
struct Lines {
  Lines(const Target& target, DeviceQueue& queue, const Source& source, bool rotates);

  Encoder::Generator generator;
  i64 period, line_words;
  i64 reads;  ///< for each word of a stream
  Buffer bits;
};

/// Makes what `GateConv::weights` would, for some filters, from `GateConv::generated`.
class WeightMaker {
 public:
  WeightMaker(const Target& target, DeviceQueue& queue, const GateConv& step,
              const GeneratedWeights& weights);

  /// A part has both rails of a filter, or neither.
  Buffer streams(DeviceQueue& queue, FilterPart part) const;

 private:
  /// `Weights` of generators.cl.
  struct Weights {
    u32 channels, taps, group_filters, own_rails, rails, complemented;
    u32 generators, first, stride, rotation;
  };

  const Function& function_;
  i64 groups_, words_;
  Weights weights_;
  Lines lines_;
  Buffer levels_, places_, passed_;
};

}  // namespace bitspike::detail::gpu
