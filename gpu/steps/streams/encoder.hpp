#pragma once

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/arguments.h"

namespace bitspike::detail::gpu {

inline Numbering numbering_of(const Batch& batch) {
  return {as_uint(batch.first_sample), as_uint(batch.first_step), as_uint(batch.steps)};
}

inline Generator generator_of(const Source& source) {
  return {source.shared() ? from_sequence : from_philox, as_uint(source.length),
          as_uint(source.bits), source.seed, source.site};
}

/// A source made resident: the two arguments that the kernels of encoder.cl take for it.
struct Encoder {
  /// Usable on other queues once this one has finished.
  Encoder(Context& context, DeviceQueue& queue, const Source& source);

  Generator generator;
  Buffer numbers;
};

}  // namespace bitspike::detail::gpu
