// The specification of every step: one sample at a time, in the plainest loops.
#pragma once

#include <algorithm>
#include <vector>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu::scalar {

/// One sample of a batch, and where its result goes.
struct Sample {
  const Batch& batch;
  i64 row;
  void* result;
  /// For a step with state: the slots of all sequences.
  const std::vector<Buffer>& slots;

  template <class T>
  const T* in(int operand = 0) const {
    const Buffer& buffer = batch.operands[operand];
    return elements<T>(buffer) + row * (buffer.bytes / batch.samples / i64{sizeof(T)});
  }
  /// Of an operand with a row for each sequence.
  template <class T>
  const T* of_sequence() const {
    return sequence_row<T>(batch.operands[0]);
  }
  /// As the step before left it, to be changed in place. Null if the slot is empty.
  template <class T>
  T* state(int slot = 0) const {
    return slots[slot].bytes > 0 ? sequence_row<T>(slots[slot]) : nullptr;
  }
  template <class T>
  T* sequence_row(const Buffer& buffer) const {
    const i64 size = buffer.bytes / batch.sequences() / i64{sizeof(T)};
    return elements<T>(buffer) + row / batch.steps * size;
  }
  template <class T>
  T* out() const {
    return static_cast<T*>(result);
  }
};

inline bool bit_of(const u64* words, i64 index) {
  return (words[index / 64] >> (index % 64) & 1) != 0;
}

template <class Bit>
void put_stream(u64* words, i64 length, Bit bit_at) {
  std::fill_n(words, words_for(length), 0);
  for (i64 cycle = 0; cycle < length; ++cycle)
    words[cycle / 64] |= u64{bit_at(cycle)} << cycle % 64;
}

/// Writes the streams of one output, from each cycle's first rail less its second.
void send_stream(const Sending& sends, i64 output, const std::vector<i32>& counts,
                 const Sample& sample);

/// Calls `visit(tap, input pixel)` for the taps of an output pixel that are inside the image.
template <class Visit>
void for_each_tap(const Window& window, i64 pixel, const Visit& visit) {
  const auto& [rows, columns, channels] = window;
  for (int tap = 0; tap < window.taps(); ++tap) {
    const int y = rows.input(static_cast<int>(pixel / columns.outputs), tap / columns.kernel);
    const int x = columns.input(static_cast<int>(pixel % columns.outputs), tap % columns.kernel);
    if (rows.contains(y) && columns.contains(x)) visit(tap, i64{y} * columns.size + x);
  }
}

/// Calls `visit(input element)` for what one channel-wise output looks at.
template <class Visit>
void for_each_pooled(const Window& window, i64 output, const Visit& visit) {
  for_each_tap(window, output / window.channels,
               [&](int, i64 pixel) { visit(pixel * window.channels + output % window.channels); });
}

/// Calls `visit(input element, weight)` for the products of one output, in the order of summation.
/// Weights are numbered in (filters, channels, kh, kw), or else in (filters, kh, kw, channels).
template <bool channels_last = false, class Visit>
void for_each_product(const Convolution& shape, i64 output, const Visit& visit) {
  const i64 filter = output % shape.filters;
  const i64 channels = shape.group_channels();
  const i64 first_channel = filter / shape.group_filters() * channels;
  for_each_tap(shape, output / shape.filters, [&](int tap, i64 pixel) {
    for (i64 channel = 0; channel < channels; ++channel) {
      const i64 weight = channels_last ? tap * channels + channel : channel * shape.taps() + tap;
      visit(pixel * shape.channels + first_channel + channel, filter * shape.fan_in() + weight);
    }
  });
}

/// The step, with the stream of each weight's magnitude.
struct EncodedConv : StochasticConv {
  explicit EncodedConv(const StochasticConv& step);
  std::vector<u64> weight_streams;
};

/// The step, with its weights made.
struct WeightedGates : GateConv {
  explicit WeightedGates(const GateConv& step)
      : GateConv(step), streams(std::exchange(weights, nullptr)()) {}
  Tensor<u64> streams;
};

/// Declares and calls the `execute` that a file of this folder defines for the step.
/// As a hidden symbol, a missing one does not link even into a shared library.
#pragma GCC visibility push(hidden)
template <class Kind>
void execute_step(const Kind& step, const Sample& sample) {
  void execute(const Kind&, const Sample&);
  return execute(step, sample);
}
#pragma GCC visibility pop

}  // namespace bitspike::detail::cpu::scalar
