// What passes between layers, and between the parts of one.
#pragma once

#include <bit>
#include <optional>

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// How hardware holds an element. It follows from the design, and never from the data.
struct Word {
  enum class Encoding { float32, twos_complement, magnitude };
  i64 bits = 32;
  Encoding encoding = Encoding::float32;

  static Word with_sign(i64 bits) { return {bits, Encoding::twos_complement}; }
  static Word up_to(i64 largest, bool is_signed) {
    const auto bits = static_cast<i64>(std::bit_width(static_cast<u64>(largest)));
    return is_signed ? with_sign(bits + 1) : Word{bits, Encoding::magnitude};
  }
};

/// Where the axes of a sample lie in memory.
enum class AxisOrder {
  row_major,
  channels_last,  ///< (channels, height, width) as (height, width, channels)
};

/// What most layers ask for: three axes are held as an image's are.
inline AxisOrder usual_layout(const Shape& shape) {
  return shape.size() == 3 ? AxisOrder::channels_last : AxisOrder::row_major;
}

struct StreamForm {
  Wires wires;
  i64 length;
};

/// One sample's worth of numbers.
struct Value {
  int id = 0;
  Shape shape;
  /// For integer levels, the real number that one level stands for.
  std::optional<double> unit = {};
  bool non_negative = false;
  Word word = unit ? Word::with_sign(32) : Word{};
  AxisOrder layout = usual_layout(shape);
  /// If it is set, each element is a whole stream, and `unit` is what all ones stand for.
  std::optional<StreamForm> streams = {};

  i64 element_bytes() const {
    return streams ? 8 * words_for(streams->length) * streams->wires.rails : 4;
  }
  Number number() const { return unit ? Number::level : Number::real; }
};

}  // namespace bitspike::detail
