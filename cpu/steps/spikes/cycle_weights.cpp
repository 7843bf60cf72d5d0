#include "bitspike/cpu/steps/spikes/cycle_weights.hpp"

#include <cstring>

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps/streams/scatter_layout.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr i64 piece_inputs = 64, plane_cycles = 16;

i64 width_for(i64 filters) {
  constexpr i64 widest = 128, vector = 32;
  if (filters <= 2 * vector) return round_up(filters, count_multiple);
  return round_up(ceil_div(filters, ceil_div(filters, widest)), vector);
}

/// Whole streams if they fit. If not, a word is gone before its turn comes again, so a few do.
i64 words_to_keep(i64 words, i64 word_bytes) {
  constexpr i64 most_bytes = 1 << 30, most_words = 1024;
  if (words <= std::min(most_bytes / word_bytes, most_words)) return words;
  return std::clamp<i64>(most_bytes / word_bytes, 1, 8);
}

}  // namespace

/// Calls `visit(first weight, count, places)` for runs of weights, with their places in the panel.
template <class Visit>
void CycleWeights::by_pieces(i64 panel, const Visit& visit) const {
  const Range filters = filters_of(panel);
  i64 places[piece_inputs];
  for (i64 first = 0; first < shape_.fan_in(); first += piece_inputs) {
    const i64 count = std::min(piece_inputs, shape_.fan_in() - first);
    for (i64 filter = 0; filter < filters.count; ++filter) {
      for (i64 i = 0; i < count; ++i) places[i] = (first + i) * width_ + filter;
      visit((filters.first + filter) * shape_.fan_in() + first, count, places);
    }
  }
}

CycleWeights::CycleWeights(const Isa& isa, const CycleConv& step)
    : shape_(step.shape),
      weights_(step.weights),
      source_(step.weight_source),
      width_(width_for(shape_.group_filters())),
      group_panels_(ceil_div(shape_.group_filters(), width_)),
      levels_(allocate_host(2 * panels() * panel_size())) {
  if (!source_.shared() || source_.top() > max_short) {
    encoder_.emplace(isa, source_);
    kept_words_ = words_to_keep(source_.words(), 8 * panels() * panel_size());
    slots_ = std::vector<Slot>(panels() * kept_words_);
  }
  const i32 top = encoded() ? 1 : source_.top();
  parallel_ranges(panels(), 1e-9 * static_cast<double>(panel_size()), [&](Range some) {
    for (i64 panel = some.first; panel < some.end(); ++panel) {
      i16* to = elements<i16>(levels_) + panel * panel_size();
      std::fill_n(to, panel_size(), 0);
      by_pieces(panel, [&](i64 first, i64 count, const i64* places) {
        for (i64 i = 0; i < count; ++i) to[places[i]] = clip_level(weights_[first + i], top);
      });
    }
  });
}

const i16* CycleWeights::levels(i64 panel) const {
  return elements<i16>(levels_) + panel * panel_size();
}

Cycle CycleWeights::cycle(i64 panel, i64 time, Held& held) const {
  const i64 cycle = time % source_.length, word = cycle / 64;
  if (!encoded()) return {static_cast<i16>(source_.sequence[cycle]), nullptr, 0};
  if (held.panel != panel || held.word != word) {
    Slot& slot = slots_[panel * kept_words_ + word % kept_words_];
    const std::lock_guard lock(slot.mutex);
    if (slot.word != word) slot.planes = encode(panel, word);
    slot.word = word;
    held = {panel, word, slot.planes};
  }
  return {0, elements<u16>(held.planes) + cycle % 64 / plane_cycles * panel_size(),
          static_cast<u16>(1 << cycle % plane_cycles)};
}

Buffer CycleWeights::encode(i64 panel, i64 word) const {
  const i64 size = panel_size();
  Buffer planes = allocate_host(8 * size);
  std::memset(planes.handle.get(), 0, planes.bytes);
  by_pieces(panel, [&](i64 first, i64 count, const i64* places) {
    u32 magnitudes[piece_inputs], numbers[piece_inputs];
    u64 words[piece_inputs];
    for (i64 i = 0; i < count; ++i) {
      magnitudes[i] = std::abs(weights_[first + i]);
      numbers[i] = first + i;
    }
    encoder_->encode(magnitudes, numbers, count, {}, {word, 1}, words);
    for (i64 plane = 0; plane < 64 / plane_cycles; ++plane) {
      u16* to = elements<u16>(planes) + plane * size;
      for (i64 i = 0; i < count; ++i) to[places[i]] = words[i] >> (plane * plane_cycles);
    }
  });
  return planes;
}

}  // namespace bitspike::detail::cpu
