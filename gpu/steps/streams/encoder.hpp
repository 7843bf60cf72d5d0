#pragma once

#include "bitspike/gpu/driver/queue.hpp"

namespace bitspike::detail::gpu {

/// `Numbering` of encoder.cl.
struct Numbering {
  static Numbering of(const Batch& batch) {
    return {static_cast<u32>(batch.first_sample), static_cast<u32>(batch.first_step),
            static_cast<u32>(batch.steps)};
  }

  u32 first_sample = 0, first_step = 0, steps = 1;
};

/// A source made resident: the two arguments that the kernels of encoder.cl take for it.
struct Encoder {
  /// Usable on other queues once this one has finished.
  Encoder(Context& context, DeviceQueue& queue, const Source& source);

  /// `Generator` of encoder.cl.
  struct Generator {
    static Generator of(const Source& source) {
      return {source.shared() ? Kind::sequence : Kind::philox, static_cast<u32>(source.length),
              static_cast<u32>(source.bits), source.seed, source.site};
    }

    enum class Kind : u32 { philox, sequence, streams } kind;
    u32 length, bits, seed, site;
  };

  Generator generator;
  Buffer numbers;
};

}  // namespace bitspike::detail::gpu
