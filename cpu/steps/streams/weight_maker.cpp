#include "bitspike/cpu/steps/streams/weight_maker.hpp"

#include <array>

namespace bitspike::detail::cpu {
namespace {

constexpr i64 piece_weights = 64, piece_words = 256;

}  // namespace

WeightMaker::WeightMaker(const Isa* isa, const GateConv& step)
    : shape_(step.shape),
      weights_(step.generated()),
      rails_(step.rails()),
      complemented_(step.inputs == GateConv::Inputs::complemented),
      words_(words_for(step.length)),
      piece_(std::clamp<i64>(piece_words / words_, 1, piece_weights)),
      all_cycles_(words_, ~u64{0}) {
  all_cycles_.back() = tail_mask(step.length);
  const GeneratorBank& generators = weights_.generators;
  const i64 last = generators.count > 1 ? generators.source.sequence.size() : generators.start(0);
  if (isa != nullptr) {
    encoder_.emplace(*isa, generators.source, last, generators.rotation != 0,
                     weights_.levels.size());
  }
}

double WeightMaker::stream_seconds() const {
  return encoder_ ? encoder_->stream_seconds() : 1e-7 * static_cast<double>(words_);
}

void WeightMaker::encode(const u32* levels, const u32* starts, const i32* rotations, i64 count,
                         u64* out) const {
  if (encoder_) return encoder_->encode(levels, starts, rotations, count, {}, out);
  for (i64 i = 0; i < count; ++i, out += words_) {
    encode_window(weights_.generators.source, starts[i], rotations[i], 0, levels[i], out);
  }
}

template <int own_rails, int rails>
void WeightMaker::write_filters(Range filters, Range weights, u64* out, i64 stride) const {
  const i64 fan_in = shape_.fan_in(), taps = shape_.taps(), channels = shape_.group_channels();
  const i64 words = words_, count = weights.count;
  const u64 inverted = complemented_ ? ~u64{0} : 0;
  const i32 top = weights_.generators.source.top();
  const u64* passed[piece_weights];
  std::fill_n(passed, count, all_cycles_.data());
  for (i64 i = weights.first; weights_.passed.size() > 0 && i < weights.end(); ++i) {
    passed[i - weights.first] = &weights_.passed[(i % taps * channels + i / taps) * words];
  }
  u64* __restrict streams = out + filters.count * stride;
  for (i64 filter = filters.first; filter < filters.end(); filter += own_rails) {
    const i64 first = filter / own_rails * fan_in + weights.first;
    const i32* own = &weights_.levels[first];
    u32 levels[piece_weights], starts[piece_weights];
    i32 rotations[piece_weights];
    for (i64 i = 0; i < count; ++i) {
      levels[i] = std::clamp(own_rails == 2 ? std::abs(own[i]) : own[i], 0, top);
    }
    weights_.generators.list(first, count, starts, rotations);
    encode(levels, starts, rotations, count, streams);
    u64* to = out + (filter - filters.first) * stride;
    for (i64 i = 0; i < count; ++i, to += rails * words) {
      const auto negative = static_cast<u64>(i64{own[i]} >> 63);
      for (i64 word = 0; word < words; ++word) {
        const u64 bits = streams[i * words + word] & passed[i][word];
        if constexpr (own_rails == 1) {
          to[word] = bits;
          if (rails == 2) to[words + word] = bits ^ (inverted & passed[i][word]);
        } else {
          to[word] = bits & ~negative;
          to[stride + word] = bits & negative;
          if (rails == 2) to[words + word] = bits & negative;
          if (rails == 2) to[stride + words + word] = bits & ~negative;
        }
      }
    }
  }
}

void WeightMaker::write(Range filters, Range weights, u64* out, i64 stride) const {
  static constexpr std::array by_rails{
      &WeightMaker::write_filters<1, 1>, &WeightMaker::write_filters<1, 2>,
      &WeightMaker::write_filters<2, 1>, &WeightMaker::write_filters<2, 2>};
  (this->*by_rails[2 * weights_.rails + rails_ - 3])(filters, weights, out, stride);
}

Tensor<u64> WeightMaker::streams(FilterPart part) const {
  const i64 together = weights_.rails, fan_in = shape_.fan_in(), taps = shape_.taps();
  const i64 filters = shape_.groups * part.count, each = rails_ * words_;
  std::vector<u64> all(filters * fan_in * each);
  parallel_for(filters / together, [&](i64 index) {
    const Range own{filter_of(part, index * together), together};
    std::vector<u64> piece((together + 1) * piece_ * each);
    for (i64 first = 0; first < fan_in; first += piece_) {
      const i64 count = std::min(piece_, fan_in - first);
      write(own, {first, count}, piece.data(), count * each);
      for (i64 i = 0; i < together * count; ++i) {
        const i64 weight = first + i % count;
        const i64 place = weight % taps * shape_.group_channels() + weight / taps;
        std::copy_n(&piece[i * each], each,
                    &all[((index * together + i / count) * fan_in + place) * each]);
      }
    }
  });
  return {{filters, fan_in, rails_, words_}, std::move(all)};
}

}  // namespace bitspike::detail::cpu
