#include "bitspike/cpu/steps/spikes/spike_dense.hpp"

#include <cstring>
#include <numeric>

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// The events of a block of rows, slab by slab. A slab has whole words of inputs.
class BlockEvents {
 public:
  BlockEvents(const u64* spikes, i64 rows, i64 inputs, i64 count, i64 slab, i64 line_bytes)
      : events_(allocate_host(2 * count)),
        lists_(allocate_host(i64{sizeof(EventList)} *
                             std::min(count, rows * ceil_div(inputs, slab)))) {
    u16* const events = elements<u16>(events_);
    u32 written = 0;
    std::vector<EventList> found;
    found.reserve(rows);
    for (i64 first = 0; first < inputs; first += slab) {
      const i64 words = words_for(std::min(slab, inputs - first));
      found.clear();
      for (u32 row = 0; row < rows; ++row) {
        const u32 before = written;
        for_each_mark(spikes + row * words_for(inputs) + first / 64, words,
                      [&](i64 input) { events[written++] = input * (line_bytes / event_bytes); });
        if (written > before) found.push_back({row, before, written - before});
      }
      append(found);
    }
  }

  Events of_slab(i64 slab) const {
    const i64 first = starts_[slab];
    return {elements<EventList>(lists_) + first,
            starts_[slab + 1] - first,
            elements<u16>(events_),
            nullptr,
            0,
            nullptr};
  }

 private:
  /// Short lists are ordered by length, so that the processor foresees where each one ends.
  void append(const std::vector<EventList>& lists) {
    constexpr u32 longest = 63;
    EventList* to = elements<EventList>(lists_) + starts_.back();
    starts_.push_back(starts_.back() + std::ssize(lists));
    u32 places[longest + 2] = {};
    for (const EventList& list : lists) ++places[std::min(list.count, longest) + 1];
    if (lists.size() > 1) std::partial_sum(std::begin(places), std::end(places), places);
    for (const EventList& list : lists) to[places[std::min(list.count, longest)]++] = list;
  }

  Buffer events_, lists_;
  std::vector<i64> starts_{0};
};

}  // namespace

Synapses::Synapses(const Isa& isa, const SpikeDense& step)
    : isa_(isa), inputs_(step.inputs), outputs_(step.outputs) {
  if (const auto* reals = std::get_if<SpikeDense::Reals>(&step.weights)) {
    kernel_ = isa.spikes.real_synapses;
    pack<float>(reals->weights);
    bias_.assign(reals->bias.begin(), reals->bias.end());
    bias_.resize(panel_count_ * kernel_.width);
    return;
  }
  const auto& levels = std::get<Tensor<i32>>(step.weights);
  in_bytes_ = std::ranges::all_of(
      levels, [](i32 level) { return level >= -byte_zero && level < byte_zero; });
  kernel_ = in_bytes_ ? isa.spikes.byte_synapses : isa.spikes.int_synapses;
  in_bytes_ ? pack<std::uint8_t>(levels) : pack<i32>(levels);
}

template <class Stored, class T>
void Synapses::pack(const Tensor<T>& weights) {
  constexpr i64 in_word = 4 / sizeof(Stored), piece = 64;
  const i64 lanes = isa_.lanes, in_vector = in_word * lanes;
  const i64 line = std::min<i64>(kernel_.width, round_up(outputs_, in_vector));
  line_bytes_ = line * i64{sizeof(Stored)};
  panel_count_ = ceil_div(outputs_, kernel_.width);
  panels_ = allocate_host((panel_count_ * inputs_ * line + kernel_.width) * i64{sizeof(Stored)});
  std::fill_n(elements<Stored>(panels_) + panel_count_ * inputs_ * line, kernel_.width, 0);
  const auto pack_piece = [&](i64 panel, i64 first, i64 count) {
    Stored* lines = elements<Stored>(panels_) + (panel * inputs_ + first) * line;
    std::fill_n(lines, count * line, 0);
    for (i64 i = 0; i < std::min(line, outputs_ - panel * line); ++i) {
      const T* from = &weights[(panel * line + i) * inputs_ + first];
      Stored* to = lines + i / in_vector * in_vector + i % lanes * in_word + i % in_vector / lanes;
      for (i64 input = 0; input < count; ++input) {
        to[input * line] = in_word > 1 ? from[input] + byte_zero : from[input];
      }
    }
  };
  parallel_ranges(panel_count_, 1e-9 * static_cast<double>(inputs_ * line), [&](Range panels) {
    for (i64 panel = panels.first; panel < panels.end(); ++panel) {
      for (i64 first = 0; first < inputs_; first += piece) {
        pack_piece(panel, first, std::min(piece, inputs_ - first));
      }
    }
  });
}

Buffer Synapses::run(Queue& /*queue*/, const Batch& batch) const {
  Buffer result = allocate_host(4 * batch.samples * outputs_);
  add(operand<u64>(batch), batch.samples, result.handle.get());
  return result;
}

Cost Synapses::cost() const {
  constexpr double event_seconds = 3.5e-9;
  return {.sample_bytes = inputs_ / 2,
          .sample_seconds = event_seconds * static_cast<double>((panel_count_ + 1) * inputs_) / 10,
          .weight_bytes = panels_.bytes};
}

void Synapses::add(const u64* spikes, i64 rows, void* sums) const {
  constexpr i64 block_rows = 512;
  // A block's events number fewer than 2^32, and its sums stay in the second-level cache.
  const i64 most_rows = std::clamp<i64>((i64{1} << 24) / inputs_, 1, block_rows);
  const i64 threads = threads_for(static_cast<double>(rows) * cost().sample_seconds);
  // Each block reads all the weights, and each slice of it lists all its events.
  const i64 least_rows = std::min(4 * panel_count_, most_rows / 2 + 1);
  const i64 needed = ceil_div(rows, most_rows);
  const i64 blocks = std::max(needed, std::min(round_up(needed, threads), rows / least_rows));
  const i64 slices = slices_for(blocks, threads, panel_count_);
  parallel_for(
      blocks * slices,
      [&](i64 task) {
        const Range block = part_of(rows, blocks, task / slices);
        add_block(spikes + block.first * words_for(inputs_), block.count,
                  part_of(panel_count_, slices, task % slices),
                  static_cast<u32*>(sums) + block.first * outputs_);
      },
      static_cast<int>(threads));
}

i64 Synapses::slab_inputs(i64 rows, i64 events) const {
  constexpr i64 first_level = 32 << 10, second_level = 256 << 10;
  // Short slabs pay if their lines are used often, and their lists are not nearly empty.
  const bool near =
      !in_bytes_ && panel_count_ > 1 && events > 4 * inputs_ && 25 * events > rows * inputs_;
  return (near ? first_level : second_level) / line_bytes_ / 64 * 64;
}

void Synapses::add_block(const u64* spikes, i64 rows, Range panels, u32* out) const {
  const i64 count = isa_.spikes.count(spikes, rows * words_for(inputs_));
  const i64 slab = slab_inputs(rows, count);
  const BlockEvents events(spikes, rows, inputs_, count, slab, line_bytes_);
  const i64 width = kernel_.width;
  const Buffer sums = allocate_host(4 * rows * width);
  for (i64 panel = panels.first; panel < panels.end(); ++panel) {
    if (bias_.empty()) std::memset(sums.handle.get(), 0, sums.bytes);
    for (i64 row = 0; row < rows && !bias_.empty(); ++row) {
      std::copy_n(&bias_[panel * width], width, elements<float>(sums) + row * width);
    }
    for (i64 first = 0; first < inputs_; first += slab) {
      Events job = events.of_slab(first / slab);
      if (job.list_count == 0) continue;
      const i64 offset = (panel * inputs_ + first) * line_bytes_;
      const i64 bytes = std::min(slab, inputs_ - first) * line_bytes_;
      job.slab = elements<char>(panels_) + offset;
      // Fetching all of the next slab pays if most of its lines will be used.
      job.coming_bytes = count > 2 * inputs_ && offset + 2 * bytes <= panels_.bytes ? bytes : 0;
      job.sums = sums.handle.get();
      kernel_.add(job);
    }
    const i64 kept = std::min(width, outputs_ - panel * width);
    for (i64 row = 0; row < rows; ++row) {
      u32* to = out + row * outputs_ + panel * width;
      if (bias_.empty()) {
        std::copy_n(elements<u32>(sums) + row * width, kept, to);
      } else {
        isa_.store_reals(elements<float>(sums) + row * width, 1, width, kept, false,
                         reinterpret_cast<float*>(to), 0);
      }
    }
  }
}

std::unique_ptr<Kernel> drive(const Isa& isa, const SpikeDense& step) {
  return std::make_unique<Synapses>(isa, step);
}

}  // namespace bitspike::detail::cpu
