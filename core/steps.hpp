// The plain descriptors that layers and operations lower to, and that back ends execute.
//
// Every operand is a batch: one sample after another, without gaps. Images are channels-last,
// (rows, columns, channels). A stream is `words_for(length)` 64-bit words.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "bitspike/core/source.hpp"
#include "bitspike/core/window.hpp"

namespace bitspike {

/// The gate that multiplies two streams.
enum class Gate { And, Xnor };

namespace detail {

/// float32, or an int32 level.
enum class Number { real, level };

/// (rows, columns) -> (columns, rows), of elements that are `element_bytes` (a multiple of 4) wide.
struct Transpose {
  i64 rows, columns, element_bytes;
};

/// Two real operands -> their sum.
struct Add {
  i64 elements;
};

struct Relu {
  i64 elements;
  Number number;
};

/// Padded taps contribute nothing, and every window has a tap inside the image.
struct Pool {
  enum class Kind {
    max,
    mean,            ///< divides by the taps inside the image
    mean_with_pads,  ///< divides by the taps inside the padded image
  };
  Window window;
  Kind kind;
  Number number;
};

/// Real -> real. Each output is one chain of fused multiply-adds that starts from the bias and
/// runs over kernel rows, kernel columns and then channels, the last fastest.
struct RealConv {
  Convolution shape;
  Tensor<float> weights;  ///< (filters, group channels, kh, kw), finite
  Tensor<float> bias;
  bool relu = false;
};

/// Limits levels to +-top, and adds how many that changed to `Batch::tallies[tally]`.
struct Clip {
  i32 top;
  int tally;
};

/// Reals (if there is a `scale`) or unclipped levels -> clipped levels, plus `offset`.
/// The number of NaN inputs is added to `Batch::tallies[clip.tally + 1]`.
struct ToLevels {
  i64 elements;
  std::optional<float> scale;
  Clip clip;
  i32 offset = 0;
};

/// Clipped levels -> (rails, streams, words). The first rail encodes max(level, 0) and a second
/// one max(-level, 0), both against the same numbers.
struct Encode {
  i64 streams;
  Source source;
  int rails = 1;
};

/// Input streams, and weight streams (filters, kh, kw, group channels) that are not a batch ->
/// int64 counts of ones after the gate. A count may exceed 2^32.
struct CountConv {
  Convolution shape;
  i64 length;
  Gate gate;
};

/// Clipped levels -> the int32 sum over each window of sign(x) sign(w) |stream(|x|) AND
/// stream(|w|)|, where fan-in * length < 2^31. An input's stream number is its flat index in
/// (channels, rows, columns), a weight's is its flat index in `weights`, at sample 0.
struct StochasticConv {
  Convolution shape;
  Tensor<i32> weights;  ///< signed levels, (filters, group channels, kh, kw)
  Source input_source, weight_source;
  bool signed_inputs = true;  ///< false promises that no input level is negative
  bool shortcuts = true;      ///< false demands every product: no table of counts, no skipped zero
};

/// Per channel, the arguments of `level_of_sum`.
struct LevelScale {
  std::vector<i32> multiplier, shift;
  std::vector<i64> bias;
};

/// Per channel, the arguments of `real_of_sum`.
struct RealScale {
  std::vector<float> scale, bias;
};

/// int32 sums -> their maximum over `pool` (1x1 for none) -> levels or reals -> ReLU -> clip.
/// Scaling is monotonic, so pooling first gives the bits of pooling afterwards.
struct Rescale {
  Window pool;
  std::variant<LevelScale, RealScale> scale;
  bool relu = false;
  std::optional<Clip> clip = {};  ///< only with a `LevelScale`
};

using Step = std::variant<Transpose, Add, Relu, Pool, RealConv, ToLevels, Encode, CountConv,
                          StochasticConv, Rescale>;

/// The size of one sample of the step's result.
i64 output_bytes(const Step& step);

}  // namespace detail
}  // namespace bitspike
