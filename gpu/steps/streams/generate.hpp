// Streams from generators of their own. See generate.cl.
#pragma once

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/streams/arguments.h"
#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {

/// Philox takes as long to make a word as memory takes to read so many.
inline constexpr i64 philox_reads = 30;

/// A kernel of the program that the steps on explicit streams share.
const Function& circuit_function(const Target& target, const char* name);

/// Null if there are no values.
template <class T>
Buffer upload_any(DeviceQueue& queue, const Tensor<T>& values) {
  return values.size() > 0 ? queue.upload(values) : Buffer{};
}

/// One period of a source, made resident.
struct Lines {
  Lines(const Target& target, DeviceQueue& queue, const Source& source, bool rotates);

  Generator generator;
  i64 period, line_words;
  i64 reads;  ///< for each word of a stream
  Buffer bits;
};

}  // namespace bitspike::detail::gpu
