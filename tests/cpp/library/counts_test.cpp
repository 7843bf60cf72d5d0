// The counting operations on every back end, against the scalar one and a bit-by-bit loop.

#include "bitspike/ops/ops.hpp"

#include "support.hpp"

namespace bitspike::detail {
namespace {

/// NCHW, one cycle at a time.
Tensor<i64> count_bit_by_bit(const Streams& x, const Streams& w, Gate gate,
                             const ConvOptions& how) {
  const Tensor<std::uint8_t> x_bits = x.bits();
  const Tensor<std::uint8_t> w_bits = w.bits();
  const Shape& in = x.shape();
  const Shape& kernel = w.shape();
  const Shape out{in[0], kernel[0],
                  (in[2] + how.pads.top + how.pads.bottom - (kernel[2] - 1) * how.dilation.height -
                   1) / how.stride.height +
                      1,
                  (in[3] + how.pads.left + how.pads.right - (kernel[3] - 1) * how.dilation.width -
                   1) / how.stride.width +
                      1};
  const i64 fan_in = element_count(kernel) / kernel[0];
  std::vector<i64> counts(element_count(out));
  for (i64 output = 0; output < std::ssize(counts); ++output) {
    const Shape at = position_of(output, out);
    for (i64 weight = at[1] * fan_in; weight < (at[1] + 1) * fan_in; ++weight) {
      const Shape tap = position_of(weight, kernel);
      const i64 channel = at[1] / (kernel[0] / how.groups) * kernel[1] + tap[1];
      const i64 row = at[2] * how.stride.height + tap[2] * how.dilation.height - how.pads.top;
      const i64 column = at[3] * how.stride.width + tap[3] * how.dilation.width - how.pads.left;
      if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) continue;
      const i64 input = ((at[0] * in[1] + channel) * in[2] + row) * in[3] + column;
      for (i64 cycle = 0; cycle < x.length(); ++cycle) {
        const int a = x_bits[input * x.length() + cycle];
        const int b = w_bits[weight * x.length() + cycle];
        counts[output] += gate == Gate::And ? a & b : 1 ^ a ^ b;
      }
    }
  }
  return {out, std::move(counts)};
}

/// (n, c, h, w, ...) -> (n, h, w, c, ...)
template <class T>
Tensor<T> channels_last(const Tensor<T>& images) {
  Shape shape = images.shape();
  const i64 channels = shape[1];
  const i64 pixels = shape[2] * shape[3];
  const i64 inner = images.size() / (shape[0] * channels * pixels);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.begin() + 4);
  std::vector<T> moved(images.size());
  for (i64 i = 0; i < images.size(); ++i) {
    const Shape at = position_of(i, {shape[0], channels, pixels, inner});
    moved[((at[0] * pixels + at[2]) * channels + at[1]) * inner + at[3]] = images[i];
  }
  return {shape, std::move(moved)};
}

class CountingOperations : public BackendTest {
 protected:
  Streams streams(const Shape& shape, i64 length) {
    return Streams::from_words(random.words(shape, length), length);
  }

  Random random{2};
  Device device{backend()};
  Device scalar{cpu::scalar_backend()};
};

TEST_P(CountingOperations, DenseEqualsScalarAndABitByBitLoop) {
  const auto as_images = [](const Streams& rows) {
    const Shape shape{rows.shape()[0], rows.shape()[1], 1, 1, words_for(rows.length())};
    return Streams::from_words(rows.words().reshaped(shape), rows.length());
  };
  for (const i64 length : awkward_lengths) {
    for (const Gate gate : {Gate::And, Gate::Xnor}) {
      const Streams x = streams({7, 19}, length);
      const Streams w = streams({13, 19}, length);
      const Tensor<i64> specified = ops::dense_counts(x, w, gate, scalar);
      EXPECT_TRUE(same_bits(
          specified, count_bit_by_bit(as_images(x), as_images(w), gate, {}).reshaped({7, 13})));
      EXPECT_TRUE(same_bits(ops::dense_counts(x, w, gate, device), specified));
      EXPECT_TRUE(
          same_bits(ops::dense_counts(x.to(device), w.to(device), gate, device), specified));
    }
  }
}

TEST_P(CountingOperations, ConvolutionEqualsScalarAndABitByBitLoop) {
  const ConvOptions every_option{{2, 1}, {1, 2}, {2, 0, 1, 3}, 3};
  for (const i64 length : awkward_lengths) {
    for (const Gate gate : {Gate::And, Gate::Xnor}) {
      for (const ConvOptions& options : {ConvOptions{}, every_option}) {
        const Streams x = streams({2, 6, 5, 7}, length);
        const Streams w = streams({9, 6 / options.groups, 3, 2}, length);
        const Tensor<i64> specified = ops::conv2d_counts(x, w, gate, scalar, options);
        EXPECT_TRUE(same_bits(specified, count_bit_by_bit(x, w, gate, options)));
        EXPECT_TRUE(same_bits(ops::conv2d_counts(x, w, gate, device, options), specified));
        const Streams last = Streams::from_words(channels_last(x.words()), length);
        EXPECT_TRUE(same_bits(ops::conv2d_counts(last, w, gate, device, options, Layout::NHWC),
                              channels_last(specified)));
      }
    }
  }
}

TEST_P(CountingOperations, DoNotOverflowPastTwoToThe32) {
  for (const gpu::Hardware& listed : gpu::survey().devices) {
    if (!listed.is_gpu && device.name() == listed.name) GTEST_SKIP() << "it takes minutes on PoCL";
  }
  constexpr i64 length = 1 << 20;
  static const Streams ones = Streams::from_words(
      {{1, 4099, length / 64}, std::vector<u64>(4099 * length / 64, ~u64{0})}, length);
  const Streams resident = ones.to(device);
  for (const Gate gate : {Gate::And, Gate::Xnor}) {
    EXPECT_EQ(ops::dense_counts(resident, resident, gate, device)[0], 4099 * length);
  }
}

/// A device whose memory holds three samples at a time.
class SmallMemory final : public Backend {
 public:
  explicit SmallMemory(const Backend& real) : real_(real) {}
  std::string name() const override { return real_.name(); }
  std::string description() const override { return real_.description(); }
  std::unique_ptr<Queue> queue() const override { return real_.queue(); }
  std::unique_ptr<Kernel> prepare(const Step& step) const override { return real_.prepare(step); }
  Chunking chunking(i64 /*samples*/, const Cost& /*cost*/) const override { return {3, 1}; }
  const void* memory_space() const override { return this; }

 private:
  const Backend& real_;
};

TEST_P(CountingOperations, ABatchLargerThanMemoryRunsInChunks) {
  const SmallMemory small(backend());
  const Streams x = streams({11, 2, 4, 4}, 100);
  const Streams w = streams({5, 2, 3, 3}, 100);
  EXPECT_TRUE(same_bits(ops::conv2d_counts(x, w, Gate::And, Device(small)),
                        count_bit_by_bit(x, w, Gate::And, {})));
}

ON_EVERY_BACKEND(CountingOperations);

}  // namespace
}  // namespace bitspike::detail
