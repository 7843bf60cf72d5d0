#include "bitspike/bitstream/sequences.hpp"

#include <array>
#include <bit>

namespace bitspike::detail {
namespace {

struct SobolDimension {
  u32 polynomial;
  std::array<u32, 7> initial;
};

/// Joe and Kuo's (2008) polynomials and initial direction numbers, from dimension 2 on.
constexpr SobolDimension sobol_table[sobol_dimensions - 1] = {
    {3, {1}},
    {7, {1, 3}},
    {11, {1, 3, 1}},
    {13, {1, 1, 1}},
    {19, {1, 1, 3, 3}},
    {25, {1, 3, 5, 13}},
    {37, {1, 1, 5, 5, 17}},
    {41, {1, 1, 5, 5, 5}},
    {47, {1, 1, 7, 11, 19}},
    {55, {1, 1, 5, 1, 1}},
    {59, {1, 1, 1, 3, 11}},
    {61, {1, 3, 5, 5, 31}},
    {67, {1, 3, 3, 9, 7, 49}},
    {91, {1, 1, 1, 15, 21, 21}},
    {97, {1, 3, 1, 13, 27, 49}},
    {103, {1, 1, 1, 15, 7, 5}},
    {109, {1, 3, 1, 15, 13, 25}},
    {115, {1, 1, 5, 5, 19, 61}},
    {131, {1, 3, 7, 11, 23, 15, 103}},
    {137, {1, 3, 7, 13, 13, 15, 69}},
    {143, {1, 1, 3, 13, 7, 35, 63}},
    {145, {1, 3, 5, 9, 1, 25, 53}},
    {157, {1, 3, 1, 13, 9, 35, 107}},
    {167, {1, 3, 1, 5, 27, 61, 31}},
    {171, {1, 1, 5, 11, 19, 41, 61}},
    {185, {1, 3, 5, 3, 3, 13, 69}},
    {191, {1, 1, 7, 13, 1, 19, 1}},
    {193, {1, 3, 7, 5, 13, 19, 59}},
    {203, {1, 1, 3, 9, 25, 29, 41}},
    {211, {1, 3, 5, 13, 23, 1, 55}},
    {213, {1, 3, 7, 3, 13, 59, 17}},
};

/// One-based taps of a maximal register, for 2 to 24 bits. Zeros fill the shorter rows.
constexpr std::array<int, 4> lfsr_taps[] = {
    {2, 1},          {3, 2},   {4, 3},           {5, 3},   {6, 5},          {7, 6},
    {8, 6, 5, 4},    {9, 5},   {10, 7},          {11, 9},  {12, 11, 10, 4}, {13, 12, 11, 8},
    {14, 13, 12, 2}, {15, 14}, {16, 14, 13, 11}, {17, 14}, {18, 11},        {19, 18, 17, 14},
    {20, 17},        {21, 19}, {22, 21},         {23, 18}, {24, 23, 22, 17}};

/// As binary fractions of 32 bits.
std::array<u32, 32> sobol_directions(int dimension) {
  std::array<u32, 32> directions{};
  for (int k = 0; k < 32; ++k) directions[k] = 0x80000000U >> k;
  if (dimension == 1) return directions;
  const auto& [polynomial, initial] = sobol_table[dimension - 2];
  const int degree = static_cast<int>(std::bit_width(polynomial)) - 1;
  for (int k = 0; k < degree; ++k) directions[k] *= initial[k];
  for (int k = degree; k < 32; ++k) {
    directions[k] = directions[k - degree] >> degree;
    for (int back = 1; back <= degree; ++back) {
      if ((polynomial >> (degree - back) & 1) != 0) directions[k] ^= directions[k - back];
    }
  }
  return directions;
}

}  // namespace

std::vector<u32> sobol_sequence(int dimension, int bits, i64 length) {
  const auto directions = sobol_directions(dimension);
  std::vector<u32> numbers(length);
  u64 point = 0;
  for (u32 cycle = 0; cycle < length; ++cycle) {
    numbers[cycle] = static_cast<u32>(point >> (32 - bits));
    point ^= directions[std::countr_one(cycle)];
  }
  return numbers;
}

std::vector<u32> halton_sequence(i64 base, int bits, i64 length) {
  std::vector<u32> numbers(length);
  for (i64 cycle = 0; cycle < length; ++cycle) {
    i64 mirrored = 0;
    i64 whole = 1;
    for (i64 rest = cycle; rest > 0; rest /= base, whole *= base)
      mirrored = mirrored * base + rest % base;
    numbers[cycle] = static_cast<u32>((mirrored << bits) / whole);
  }
  return numbers;
}

u32 tap_mask(const Lfsr& lfsr) {
  const auto& usual = lfsr_taps[lfsr.bits - 2];
  u32 taps = 0;
  for (const i64 tap : lfsr.taps.empty() ? Shape(usual.begin(), usual.end()) : lfsr.taps)
    taps |= (1U << tap) >> 1;
  return taps;
}

std::vector<u32> lfsr_states(const Lfsr& lfsr, i64 most) {
  const u32 taps = tap_mask(lfsr);
  const bool galois = lfsr.form == Lfsr::Form::Galois;
  const auto next = [&](u32 state) {
    const u32 kept = galois ? state >> 1 : state << 1 & ((1U << lfsr.bits) - 1);
    const u32 feedback = (galois ? state : std::popcount(state & taps)) & 1U;
    return kept ^ (feedback ^ (lfsr.with_zero && kept == 0 ? 1U : 0U)) * (galois ? taps : 1U);
  };
  std::vector<u32> states{static_cast<u32>(lfsr.seeds ? (*lfsr.seeds)[0] : lfsr.seed)};
  while (std::ssize(states) < most && next(states.back()) != states[0])
    states.push_back(next(states.back()));
  return states;
}

}  // namespace bitspike::detail
