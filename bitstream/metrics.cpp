#include "bitspike/bitstream/metrics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// Which element of an operand of shape `own` is at `index` once it is broadcast to `shape`.
i64 origin(i64 index, const Shape& shape, const Shape& own) {
  i64 found = 0;
  i64 stride = 1;
  for (std::size_t back = 1; back <= own.size(); ++back) {
    const i64 extent = shape[shape.size() - back];
    if (own[own.size() - back] == extent) {
      found += index % extent * stride;
      stride *= extent;
    }
    index /= extent;
  }
  return found;
}

/// Calls `visit` for each of `count` streams, on all threads.
template <class Visit>
void for_each_stream(i64 count, i64 length, Visit visit) {
  const i64 block = ceil_div(4096, words_for(length));
  parallel_for(ceil_div(count, block), [&](i64 task) {
    for (i64 i = task * block; i < std::min(count, (task + 1) * block); ++i) visit(i);
  });
}

template <class T, class Measure>
Tensor<T> measured(const Shape& shape, i64 length, Measure measure) {
  std::vector<T> results(element_count(shape));
  for_each_stream(std::ssize(results), length, [&](i64 i) { results[i] = measure(i); });
  return {shape, std::move(results)};
}

double correlation(i64 a, i64 b, i64 both, i64 length) {
  const i64 excess = both * length - a * b;
  if (excess == 0) return 0;
  const i64 extreme = excess > 0 ? std::min(a, b) : std::max<i64>(a + b - length, 0);
  return static_cast<double>(excess) / static_cast<double>(std::abs(extreme * length - a * b));
}

class RunningErrors {
 public:
  RunningErrors(const Streams& streams, const Tensor<double>& expected, Coding coding)
      : shape_(value_shape(streams, coding)),
        words_(streams.words()),
        expected_(expected),
        length_(streams.length()),
        coding_(coding) {
    if (explained("expected", [&] { return broadcast_shape(shape_, expected.shape()); }) !=
        shape_) {
      fail("expected must broadcast to the shape of the values, ", shape_text(shape_),
           ", but has shape ", shape_text(expected.shape()));
    }
    if (!std::ranges::all_of(expected, [](double value) { return std::isfinite(value); })) {
      fail("expected must be finite");
    }
  }

  const Shape& shape() const { return shape_; }

  /// Calls `visit(cycle, error)` for each cycle of one value, in order.
  template <class Visit>
  void follow(i64 value, Visit visit) const {
    const double expected = expected_[origin(value, shape_, expected_.shape())];
    const u64* words = words_.data() + value * words_for(length_);
    i64 total = 0;
    for (i64 cycle = 0; cycle < length_; ++cycle) {
      const auto bit = [&](i64 offset) {
        return static_cast<i64>(words[offset + cycle / 64] >> cycle % 64 & 1);
      };
      total += bit(0);
      if (coding_ == Coding::Bipolar) total -= 1 - bit(0);
      if (coding_ == Coding::SplitUnipolar) total -= bit(words_.size() / 2);
      visit(cycle, static_cast<double>(total) / static_cast<double>(cycle + 1) - expected);
    }
  }

 private:
  Shape shape_;
  Tensor<u64> words_;
  Tensor<double> expected_;
  i64 length_;
  Coding coding_;
};

}  // namespace

Tensor<double> scc(const Streams& a, const Streams& b) {
  const Shape shape = common_shape({a, b});
  const Tensor<u64> words_a = a.words();
  const Tensor<u64> words_b = b.words();
  const i64 words = words_for(a.length());
  return measured<double>(shape, a.length(), [&](i64 pair) {
    const u64* x = words_a.data() + origin(pair, shape, a.shape()) * words;
    const u64* y = words_b.data() + origin(pair, shape, b.shape()) * words;
    i64 ones_a = 0, ones_b = 0, both = 0;
    for (i64 word = 0; word < words; ++word) {
      ones_a += std::popcount(x[word]);
      ones_b += std::popcount(y[word]);
      both += std::popcount(x[word] & y[word]);
    }
    return correlation(ones_a, ones_b, both, a.length());
  });
}

namespace metrics {

Tensor<double> running_error(const Streams& streams, const Tensor<double>& expected,
                             Coding coding) {
  const RunningErrors running(streams, expected, coding);
  const i64 length = streams.length();
  const Shape shape = with_trailing_axis(running.shape(), length);
  std::vector<double> errors(element_count(shape));
  for_each_stream(element_count(running.shape()), length, [&](i64 value) {
    running.follow(value, [&](i64 cycle, double error) { errors[value * length + cycle] = error; });
  });
  return {shape, std::move(errors)};
}

Tensor<i64> settling_cycle(const Streams& streams, const Tensor<double>& expected, double bound,
                           Coding coding) {
  if (!(bound >= 0)) fail("bound must be 0 or more, not ", bound);
  const RunningErrors running(streams, expected, coding);
  return measured<i64>(running.shape(), streams.length(), [&](i64 value) {
    i64 settled = 0;
    running.follow(value, [&](i64 cycle, double error) {
      if (std::abs(error) > bound) settled = cycle + 1;
    });
    return settled;
  });
}

Tensor<i64> toggles(const Streams& streams) {
  const Tensor<u64> packed = streams.words();
  const i64 words = words_for(streams.length());
  return measured<i64>(streams.shape(), streams.length(), [&](i64 stream) {
    const u64* bits = packed.data() + stream * words;
    u64 before = bits[0] & 1;
    i64 count = 0;
    for (i64 word = 0; word < words; ++word) {
      const u64 changed = bits[word] ^ (bits[word] << 1 | before);
      count += std::popcount(word == words - 1 ? changed & tail_mask(streams.length()) : changed);
      before = bits[word] >> 63;
    }
    return count;
  });
}

}  // namespace metrics
}  // namespace bitspike
