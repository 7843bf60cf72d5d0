#pragma once

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/bitstream/streams.hpp"

namespace bitspike {

/// A stream for each value, made on `device` and left there. Refuses NaN and values outside the
/// coding's range.
Streams encode(const Tensor<float>& values, std::int64_t length, const Generator& generator,
               Coding coding, const Device& device);

}  // namespace bitspike
