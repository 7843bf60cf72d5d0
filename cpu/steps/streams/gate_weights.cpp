#include "bitspike/cpu/steps/streams/gate_weights.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

constexpr u64 every_byte = 0x0101010101010101;

/// A byte's bits as eight bytes.
constexpr auto spread = [] {
  std::array<u64, 256> table{};
  for (u64 i = 0; i < 8 * table.size(); ++i) table[i / 8] |= (i / 8 >> i % 8 & 1) << i % 8 * 8;
  return table;
}();

}  // namespace

bool counts_exactly(const GateConv& step) {
  return step.conditional && step.group == 1 && !step.pairs && !step.follows_cycles();
}

/// Each thread calls its own copy of `visit`, which takes about `seconds`.
template <class Visit>
void GateWeights::for_each_step(const Tensor<u64>& given, WeightOrigin origin, double seconds,
                                const Visit& visit) const {
  if (origin.maker == nullptr) {
    return parallel_ranges(panels() * steps_, seconds, [&](Range range) {
      Visit own = visit;
      for (i64 index = range.first; index < range.end(); ++index) {
        const Range filters = filters_of(index / steps_);
        own({index / steps_, filters.count, index % steps_,
             &given[(filters.first * steps_ + stream_of(index % steps_)) * words_],
             steps_ * words_});
      }
    });
  }
  // A piece stays in the nearest cache, where its filters must not all meet in one set.
  const WeightMaker& maker = *origin.maker;
  const i64 fan_in = shape_.fan_in(), rails = steps_ / fan_in, taps = shape_.taps();
  const i64 pieces = ceil_div(fan_in, maker.piece()), stride = maker.piece() * rails * words_ + 8;
  std::vector<i64> tap_steps(taps);
  for (i64 step = 0; step < steps_; step += steps_ / taps)
    tap_steps[stream_of(step) * taps / steps_] = step;
  const double piece_seconds =
      static_cast<double>(maker.piece()) *
      (seconds * static_cast<double>(rails) + maker.stream_seconds() * static_cast<double>(lanes_));
  parallel_ranges(panels() * pieces, piece_seconds, [&](Range range) {
    Visit own = visit;
    const Buffer piece = allocate_host(8 * (lanes_ + 1) * stride);
    for (i64 index = range.first; index < range.end(); ++index) {
      const i64 panel = index / pieces, first = index % pieces * maker.piece();
      const Range filters = filters_of(panel),
                  weights{first, std::min(maker.piece(), fan_in - first)};
      u64* from = elements<u64>(piece);
      maker.write({maker.filter_of(origin.part, filters.first), filters.count}, weights, from,
                  stride);
      for (i64 i = 0, channel = first / taps, tap = first % taps; i < weights.count; ++i) {
        for (i64 rail = 0; rail < rails; ++rail, from += words_) {
          own({panel, filters.count, tap_steps[tap] + channel * rails + rail, from, stride});
        }
        if (++tap < taps) continue;
        tap = 0;
        ++channel;
      }
    }
  });
}

GateWeights::GateWeights(const Isa& isa, const GateConv& step, WeightOrigin origin)
    : isa_(isa),
      shape_(step.shape),
      lanes_(isa.lanes),
      words_(words_for(step.length)),
      spans_(ceil_div(step.length, span_cycles)),
      steps_(shape_.fan_in() * step.rails()) {
  const Tensor<u64> given = origin.maker == nullptr ? step.weights() : Tensor<u64>{};
  const bool exact = counts_exactly(step);
  if (!step.conditional || exact) {
    panels_ = allocate_host(4 * panels() * spans_ * span_words());
    for_each_step(given, origin, 1e-9 * static_cast<double>(spans_ * lanes_),
                  [&](const Streams& streams) { put_spans(streams, panels_, steps_); });
  }
  if (exact) before_ = count_before();
  if (step.conditional && (!exact || step.input_rails() == 2)) lines_ = pack_lines(given, origin);
  if (!step.counter_adder || step.counter_adder->bias.size() == 0) return;
  bias_ = allocate_host(4 * panels() * spans_ * lanes_);
  for (i64 panel = 0; panel < panels(); ++panel) {
    const Range filters = filters_of(panel);
    put_spans({panel, filters.count, 0, &step.counter_adder->bias[filters.first * words_], words_},
              bias_, 1);
  }
}

i64 GateWeights::stream_of(i64 step) const {
  const i64 each_tap = steps_ / shape_.taps(), tap = step / each_tap;
  return (tap % shape_.rows.kernel * shape_.columns.kernel + tap / shape_.rows.kernel) * each_tap +
         step % each_tap;
}

u32* GateWeights::part(const Buffer& buffer, i64 panel) const {
  return elements<u32>(buffer) + buffer.bytes / 4 / panels() * panel;
}

void GateWeights::put_spans(const Streams& streams, const Buffer& packed, i64 steps) const {
  u32* to = elements<u32>(packed) + (streams.panel * spans_ * steps + streams.step) * lanes_;
  for (i64 span = 0; streams.filters < lanes_ && span < spans_; ++span) {
    std::fill_n(to + span * steps * lanes_, lanes_, 0);
  }
  isa_.transpose(reinterpret_cast<const u32*>(streams.first), 2 * streams.stride, to,
                 steps * lanes_, streams.filters, spans_, 1);
}

Buffer GateWeights::count_before() const {
  Buffer counts = allocate_host(panels_.bytes);
  const i64 size = span_words();
  parallel_ranges(panels(), 2e-9 * static_cast<double>(spans_ * size), [&](Range range) {
    std::vector<u64> wide(size);
    for (i64 index = range.first; index < range.end(); ++index) {
      u32* before = part(counts, index);
      std::fill_n(before, size, 0);
      for (i64 span = 0; span + 1 < spans_; ++span, before += size) {
        std::copy_n(panel(index) + span * size, size, wide.begin());
        isa_.gates.count_streams(wide.data(), size, 1, before + size);
        std::transform(before, before + size, before + size, before + size, std::plus());
      }
    }
  });
  return counts;
}

Buffer GateWeights::pack_lines(const Tensor<u64>& given, WeightOrigin origin) const {
  const i64 line_bytes = ceil_div(lanes_, 8), run_bytes = run_lines * line_bytes;
  const i64 runs = spans_ * span_cycles / run_advance + 1;
  Buffer packed = allocate_host(panels() * runs * steps_ * run_bytes);
  const auto put_lines = [&, lines =
                                 std::vector<std::uint8_t>((64 * words_ + run_lines) * line_bytes)](
                             const Streams& streams) mutable {
    for (i64 word = 0; word < words_; ++word) {
      for (i64 byte = 0; byte < line_bytes; ++byte) {
        u64 some[8] = {};
        for (i64 filter = 8 * byte; filter < std::min(8 * byte + 8, streams.filters); ++filter) {
          const u64 bits = streams.first[filter * streams.stride + word];
          for (int i = 0; i < 8; ++i) some[i] |= spread[bits >> 8 * i & 0xFF] << filter % 8;
        }
        const auto bytes = std::bit_cast<std::array<std::uint8_t, 64>>(some);
        std::uint8_t* to = &lines[64 * word * line_bytes + byte];
        for (int bit = 0; bit < 64; ++bit) to[bit * line_bytes] = bytes[bit];
      }
    }
    for (i64 run = 0; run < runs; ++run) {
      std::memcpy(elements<char>(packed) +
                      ((streams.panel * runs + run) * steps_ + streams.step) * run_bytes,
                  &lines[run * run_advance * line_bytes], run_bytes);
    }
  };
  for_each_step(given, origin, 1e-8 * static_cast<double>(words_ * lanes_), put_lines);
  return packed;
}

void GateWeights::plan(std::span<Deposit> deposits) const {
  const u32 run_stride = steps_ * run_lines;
  for (Deposit& deposit : deposits) {
    const u32 ones = deposit.ones;
    u32 used = deposit.used;
    for (u32 half = 0; half < 2; ++half) {
      deposit.halves[half] = used / run_advance * run_stride + used % run_advance;
      u64 next = 16 * half;
      for (u32 first = 16 * half; first < 16 * half + 16; first += 8) {
        const u64 bits = spread[ones >> first & 0xFF], after = (bits + next) * every_byte;
        const u64 lines = (after - bits) | (bits ^ every_byte) << 7;
        std::memcpy(deposit.lines + first, &lines, sizeof lines);
        next = after >> 56;
      }
      used += next - 16 * half;
    }
    deposit.used = used;
  }
}

}  // namespace bitspike::detail::cpu
