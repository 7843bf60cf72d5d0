// Levels on their way to integer neurons are held at the bounds of 32 bits. This counts where.
#pragma once

#include "bitspike/layers/lowering/lowering.hpp"

namespace bitspike::detail {

/// The values behind some levels that can reach their bound.
class Saturation {
 public:
  /// Of reals that were rounded to `levels`.
  static Saturation of_rounded(const Value& levels);
  /// Of what a layer has made. `input` is that of its first source.
  static Saturation of_output(const Layer& layer, const ResolvedLayer& resolved, Saturation input);

  /// `sum` is these levels and `other`.
  void add(const Saturation& other, const Value& sum);

  /// Counts them as overflows of the neurons that are being lowered. Only steps beside the data are
  /// added, and none where the neurons' own state would overflow too.
  void watch(Lowering& lowering) const;

 private:
  struct Spot {
    Value value;
    i32 bound;
    bool is_mixed = false;  ///< with other values, which can hide it from the neurons
  };

  void reach(const Value& value, double largest, i32 bound);

  std::vector<Spot> spots_;
  double largest_ = 0;  ///< magnitude, while none of them saturates
};

}  // namespace bitspike::detail
