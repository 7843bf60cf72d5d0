// The weights of a `CycleConv`, from which its kernels take one cycle at a time.
#pragma once

#include <mutex>
#include <optional>

#include "bitspike/cpu/steps/streams/encoder.hpp"

namespace bitspike::detail::cpu {

/// A panel is some filters of one group, as (group channels, taps, width). Levels that fit 16 bits
/// are compared with a shared generator as they are added. Otherwise a panel holds only signs, and
/// its streams are encoded a word at a time, when first needed.
class CycleWeights {
 public:
  /// Keeps alive the streams that a thread is reading.
  struct Held {
    i64 panel = -1, word = -1;
    Buffer planes = {};
  };

  CycleWeights(const Isa& isa, const CycleConv& step);

  i64 width() const { return width_; }
  i64 group_panels() const { return group_panels_; }
  i64 panels() const { return shape_.groups * group_panels_; }
  Range filters_of(i64 panel) const {
    return panel_filters(panel, group_panels_, width_, shape_.group_filters());
  }
  bool encoded() const { return encoder_.has_value(); }
  i64 bytes() const { return levels_.bytes; }

  const i16* levels(i64 panel) const;
  /// Of the step that is so many after rest.
  Cycle cycle(i64 panel, i64 time, Held& held) const;

 private:
  struct Slot {
    std::mutex mutex;
    i64 word = -1;
    Buffer planes;
  };

  i64 panel_size() const { return shape_.fan_in() * width_; }
  template <class Visit>
  void by_pieces(i64 panel, const Visit& visit) const;
  Buffer encode(i64 panel, i64 word) const;

  Convolution shape_;
  Tensor<i32> weights_;
  Source source_;
  i64 width_, group_panels_;
  Buffer levels_;
  std::optional<Encoder> encoder_;
  i64 kept_words_ = 0;
  mutable std::vector<Slot> slots_;  ///< (panels, kept words)
};

}  // namespace bitspike::detail::cpu
