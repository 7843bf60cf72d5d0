// The headers of this folder are compiled once for each instruction set. Everything in them is
// static and calls no library code, so that the linker cannot hand a copy to an older CPU.
#pragma once

#include "bitspike/cpu/isa.hpp"

#define BS_INLINE inline __attribute__((always_inline))
#define BS_INLINE_LAMBDA __attribute__((always_inline))
#define BS_UNROLL _Pragma("GCC unroll 16")
#define BS_NO_UNROLL _Pragma("GCC unroll 1")
// For a short loop of independent turns, which is often not vectorised once it has been unrolled.
#if defined(__clang__)
#define BS_VECTOR_LOOP _Pragma("clang loop vectorize(assume_safety)")
#else
#define BS_VECTOR_LOOP _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

namespace bitspike::detail::cpu::simd {

template <class T, int lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * lanes)));
};
template <class T, int lanes>
using Vector = typename VectorOf<T, lanes>::type;

/// Hands a number to a lambda at compile time.
template <int number>
struct Constant {
  static constexpr int value = number;
};

/// Calls `visit` with a constant in place of `choice`, which is less than `count`.
template <int count, class Visit>
static BS_INLINE void as_constant(int choice, const Visit& visit) {
  if constexpr (count > 1) {
    if (choice != count - 1) return as_constant<count - 1>(choice, visit);
  }
  visit(Constant<count - 1>{});
}

template <class V>
static BS_INLINE V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
static BS_INLINE void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
static BS_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

template <class T>
static BS_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

/// A full adder in every bit. Returns the carry.
template <class V>
static BS_INLINE V add_to(V& sum, V a, V b) {
  const V odd = a ^ b;
  const V carried = (a & b) | (odd & sum);
  sum ^= odd;
  return carried;
}

/// Hides how a number came about, so that the compiler does not spend registers on its parts.
static BS_INLINE i64 opaque(i64 number) {
  asm("" : "+r"(number));
  return number;
}

/// Keeps the compiler from reading a vector again for each use.
template <class V>
static BS_INLINE V loaded_once(V vector) {
#if defined(__x86_64__)
  asm("" : "+v"(vector));
#endif
  return vector;
}

/// One level of a transposition of bits, between planes that are 2^`level` apart.
template <class V>
static BS_INLINE void exchange_bits(V& lower, V& upper, int level) {
  constexpr u32 lower_halves[] = {0x55555555, 0x33333333, 0x0F0F0F0F, 0x00FF00FF, 0x0000FFFF};
  const V mask = loaded_once(V{} + lower_halves[level]);
  const V down = lower >> (1 << level), up = upper << (1 << level);
  lower = ((lower ^ up) & mask) ^ up;
  upper = ((down ^ upper) & mask) ^ upper;
}

/// Covers `first` to `end` with `visit(position, Constant<size>)`, in pieces that halve in size.
template <int size, class Visit>
static BS_INLINE void in_pieces(i64 first, i64 end, const Visit& visit) {
  for (; first + size <= end; first += size) visit(first, Constant<size>{});
  if constexpr (size > 1) {
    if (first < end) in_pieces<size / 2>(first, end, visit);
  }
}

}  // namespace bitspike::detail::cpu::simd
