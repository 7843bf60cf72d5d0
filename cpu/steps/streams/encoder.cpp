#include "bitspike/cpu/steps/streams/encoder.hpp"

#include <cstring>
#include <numeric>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

/// Past the second-level cache, comparing is quicker than looking up.
constexpr i64 max_encoder_bytes = 256 << 10;

}  // namespace

std::vector<u64> inverted_planes(const Source& source, i64 words) {
  const i64 period = source.sequence.size();
  std::vector<u64> planes(source.bits * words);
  parallel_ranges(words, 5e-8 * source.bits, [&](Range range) {
    i64 at = 64 * range.first % period;
    for (i64 word = range.first; word < range.end(); ++word) {
      u32 numbers[64];
      for (u32& number : numbers) {
        number = source.sequence[at];
        if (++at == period) at = 0;
      }
      for (int bit = 0; bit < source.bits; ++bit) {
        u64 plane = 0;
        for (int cycle = 0; cycle < 64; ++cycle) plane |= u64{numbers[cycle] >> bit & 1} << cycle;
        planes[bit * words + word] = ~plane;
      }
    }
  });
  return planes;
}

void clear_tails(u64* words, i64 streams, i64 words_each, i64 length) {
  for (i64 i = 1; i <= streams; ++i) words[i * words_each - 1] &= tail_mask(length);
}

Encoder::Encoder(const Isa& isa, const Source& source) : isa_(isa), source_(source) {
  if (!source.shared()) return;
  planes_ = inverted_planes(source, source.words());
  const i64 count = source.top() + 1;
  if (8 * count * source.words() > max_encoder_bytes) return;
  std::vector<u32> levels(count);
  std::iota(levels.begin(), levels.end(), 0);
  const Buffer table = allocate_host(8 * count * source.words());
  encode(levels.data(), nullptr, count, {}, {0, source.words()}, elements<u64>(table));
  by_level_ = table;
}

void Encoder::encode(const u32* levels, const u32* stream_numbers, i64 count, Moment moment,
                     Range words, u64* out) const {
  const i64 stride = source_.words();
  if (by_level_.handle) {
    const u64* table = elements<u64>(by_level_) + words.first;
    if (words.count == 1) {
      for (i64 i = 0; i < count; ++i) out[i] = table[levels[i] * stride];
    } else {
      for (i64 i = 0; i < count; ++i) {
        std::memcpy(out + i * words.count, table + levels[i] * stride, 8 * words.count);
      }
    }
    return;
  }
  const Streaming job{levels, count, words.first, words.count, source_.bits, out};
  if (source_.shared()) {
    isa_.compare(job, planes_.data(), stride);
  } else {
    isa_.philox(job, source_.philox_stream(0, moment.sample, moment.step), stream_numbers);
  }
  if (words.end() == stride) clear_tails(out, count, words.count, source_.length);
}

void Encoder::complement(Range words, u64* stream) const {
  for (i64 word = 0; word < words.count; ++word) stream[word] = ~stream[word];
  if (words.end() == source_.words()) stream[words.count - 1] &= tail_mask(source_.length);
}

double Encoder::stream_seconds() const {
  return 2e-9 + (source_.shared() ? 5e-10 : 1.5e-8) * static_cast<double>(source_.words());
}

WindowEncoder::WindowEncoder(const Isa& isa, const Source& source, i64 last_start, bool rotates,
                             i64 streams)
    : isa_(isa), source_(source), stride_(last_start / 64 + source.words() + 1) {
  if (!source.shared() || (last_start == 0 && !rotates)) {
    plain_.emplace(isa, source);
    return;
  }
  lines_ = inverted_planes(source, stride_);
  const i64 count = source.top() + 1;
  by_level_ = !rotates && count <= streams && 8 * count * stride_ <= max_encoder_bytes;
  if (!by_level_) return;
  std::vector<u32> levels(count);
  std::iota(levels.begin(), levels.end(), 0);
  std::vector<u64> table(count * stride_);
  isa.compare({levels.data(), count, 0, stride_, source.bits, table.data()}, lines_.data(),
              stride_);
  lines_ = std::move(table);
}

void WindowEncoder::encode(const u32* levels, const u32* starts, const i32* rotations, i64 count,
                           Moment moment, u64* out) const {
  const i64 words = source_.words();
  if (plain_) return plain_->encode(levels, starts, count, moment, {0, words}, out);
  (by_level_ ? isa_.gates.cut_windows : isa_.gates.compare_windows)(
      {levels, count, 0, words, source_.bits, out}, {lines_.data(), stride_, starts, rotations});
  clear_tails(out, count, words, source_.length);
}

double WindowEncoder::stream_seconds() const {
  if (plain_) return plain_->stream_seconds();
  const i64 vectors = ceil_div(2 * source_.words(), isa_.lanes);
  return 5e-9 + 1e-9 * static_cast<double>((by_level_ ? 1 : source_.bits) * vectors);
}

}  // namespace bitspike::detail::cpu
