#include "bitspike/cpu/steps/streams/senders.hpp"

#include "bitspike/cpu/steps/spikes/level_product.hpp"

namespace bitspike::detail::cpu {

SenderBank::SenderBank(const Sending& sends) : sends_(sends) {
  for (const auto& [bias, multiplier, shift] : sends.scales) {
    const LevelProduct product{multiplier, bias, shift, false};
    factors_.push_back(product.factor());
    addends_.push_back(product.offset());
    // The vectors add a level to what they hold in 32 bits.
    exact_.push_back(sends.rule.bits > 30
                         ? -1
                         : static_cast<i32>(std::min<i64>(product.largest_exact(), 1 << 30)));
  }
}

Senders SenderBank::senders(Range channels, i64 rows, i64 stride) const {
  Senders senders{sends_.rule, sends_.table.data()};
  std::ranges::fill(senders.held, sends_.rule.first);
  std::ranges::fill(senders.exact, 1 << 30);
  for (i64 row = 0; row < rows; ++row) {
    std::copy_n(&sends_.scales[channels.first], channels.count, senders.scales + row * stride);
    std::copy_n(&factors_[channels.first], channels.count, senders.factors + row * stride);
    std::copy_n(&addends_[channels.first], channels.count, senders.addends + row * stride);
    std::copy_n(&exact_[channels.first], channels.count, senders.exact + row * stride);
  }
  return senders;
}

void put_spans(const u32* spans, i64 count, i64 span, i64 length, u64* first, i64 stride) {
  const i64 apart = stride * words_for(length);
  u64* word = first + span / 2;
  for (i64 i = 0; i < count; ++i, word += apart)
    *word = span % 2 == 0 ? spans[i] : *word | u64{spans[i]} << span_cycles;
}

void put_sent(const Senders& senders, Range which, i64 span, i64 length, u64* first) {
  const int rails = senders.rule.out_rails;
  put_spans(senders.ones + which.first, which.count, span, length, first, rails);
  if (rails == 2) {
    put_spans(senders.minus_ones + which.first, which.count, span, length,
              first + words_for(length), rails);
  }
}

}  // namespace bitspike::detail::cpu
