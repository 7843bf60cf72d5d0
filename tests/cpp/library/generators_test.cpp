#include "bitspike/bitstream/sequences.hpp"
#include "support.hpp"

namespace bitspike::detail {
namespace {

std::vector<u32> philox_words(PhiloxBlock counter, u32 key0, u32 key1) {
  const PhiloxBlock block = philox(counter, key0, key1);
  return {std::begin(block.word), std::end(block.word)};
}

// The known answers that its authors publish with Random123.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_EQ(philox_words({{0, 0, 0, 0}}, 0, 0),
            (std::vector<u32>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox_words({{~0U, ~0U, ~0U, ~0U}}, ~0U, ~0U),
            (std::vector<u32>{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(
      philox_words({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0xa4093822, 0x299f31d0),
      (std::vector<u32>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Lfsr, EveryWidthVisitsEveryStateOncePerPeriod) {
  for (int bits = 2; bits <= max_generator_bits; ++bits) {
    const i64 period = i64{1} << bits;
    for (const auto form : {Lfsr::Form::Fibonacci, Lfsr::Form::Galois}) {
      const std::vector<u32> states = lfsr_states({.bits = bits, .form = form}, period + 1);
      std::vector<bool> seen(period);
      for (const u32 state : states) seen.at(state) = true;
      EXPECT_EQ(std::ssize(states), period) << bits << " bits";
      EXPECT_EQ(std::count(seen.begin(), seen.end(), true), period) << bits << " bits";
    }
  }
}

TEST(Lfsr, SixteenBitsFollowTheCommonRegister) {
  EXPECT_EQ(lfsr_states({16, 0xACE1}, 5),
            (std::vector<u32>{0xACE1, 0x59C3, 0xB387, 0x670F, 0xCE1E}));
  EXPECT_EQ(lfsr_states({.bits = 16, .seed = 0xACE1, .form = Lfsr::Form::Galois}, 3),
            (std::vector<u32>{0xACE1, 0xE270, 0x7138}));
}

}  // namespace
}  // namespace bitspike::detail
