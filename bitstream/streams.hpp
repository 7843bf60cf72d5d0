#pragma once

#include <cstdint>

#include "bitspike/bitstream/device_array.hpp"

namespace bitspike {

enum class Coding {
  Unipolar,       ///< 0 to 1
  Bipolar,        ///< -1 to 1
  SplitUnipolar,  ///< -1 to 1, as a leading axis of two unipolar rails, positive first
};

class Streams;

namespace detail {

/// As files and Python name them.
const std::map<std::string, Coding>& codings();

/// Words that are known to have no bit past the length.
struct CleanWords {
  DeviceArray array;
};

const DeviceArray& packed(const Streams& streams);
/// That of `decode`'s result.
Shape value_shape(const Streams& streams, Coding coding);

/// Refuses unequal lengths, and shapes that do not broadcast.
Shape common_shape(const std::vector<Streams>& operands);

}  // namespace detail

/// An immutable array of bitstreams of one length, on one device. Cycle t is bit t % 64 of word
/// t / 64, and the bits past the length are zero. Copies share the bits.
class Streams {
 public:
  /// From zeros and ones, with cycles on the last axis.
  static Streams from_bits(const Tensor<std::uint8_t>& bits);
  /// From words on the last axis. Refuses a bit past the length.
  static Streams from_words(const Tensor<std::uint64_t>& words, std::int64_t length);

  /// Without the cycles.
  const Shape& shape() const { return shape_; }
  std::int64_t length() const { return length_; }
  const Device& device() const { return packed_.device(); }

  Tensor<std::uint64_t> words() const { return packed_.tensor<std::uint64_t>(); }
  Tensor<std::uint8_t> bits() const;
  /// The ones of each stream.
  Tensor<std::int64_t> counts() const;
  Tensor<double> decode(Coding coding = Coding::Unipolar) const;

  /// One entry of the first axis, on the same device. A negative index counts from the end.
  Streams operator[](std::int64_t index) const;
  /// The same shape, length and bits, on whichever devices.
  bool operator==(const Streams& other) const;

  Streams to(const Device& device) const { return {{packed_.to(device)}, length_}; }

  Streams(detail::CleanWords words, std::int64_t length);

 private:
  friend const DeviceArray& detail::packed(const Streams& streams);

  DeviceArray packed_;
  Shape shape_;
  std::int64_t length_;
};

}  // namespace bitspike
