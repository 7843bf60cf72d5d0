// Every step on every back end, against the scalar back end.

#include <limits>

#include "support.hpp"

namespace bitspike::detail {
namespace {

struct Operand {
  template <class T>
  Operand(const Tensor<T>& tensor) : data(tensor.storage()), bytes(tensor.size() * sizeof(T)) {}
  HostBytes data;
  i64 bytes;
};

struct Outcome {
  Tensor<i32> result, tallies;
};

Outcome run_step(const Backend& on, const Step& step, const std::vector<Operand>& operands,
                 i64 samples) {
  const auto kernel = on.prepare(step);
  const auto queue = on.queue();
  Batch batch{{}, samples, 4'000'000'000, queue->zeros(16)};
  for (const auto& [data, bytes] : operands) batch.operands.push_back(queue->upload(data, bytes));
  const Buffer result = kernel->run(*queue, batch);
  return {Tensor<i32>::sharing({samples, result.bytes / samples / 4}, queue->download(result)),
          Tensor<i32>::sharing({4}, queue->download(batch.tallies))};
}

class Steps : public BackendTest {
 protected:
  static void check(const Step& step, const std::vector<Operand>& operands, i64 samples) {
    const Outcome found = run_step(backend(), step, operands, samples);
    const Outcome expected = run_step(cpu::scalar_backend(), step, operands, samples);
    EXPECT_TRUE(same_bits(found.result, expected.result));
    EXPECT_TRUE(same_bits(found.tallies, expected.tallies));
  }

  /// Ordinary values, with every kind of special one mixed in at the given rarity.
  Tensor<float> wild_reals(const Shape& shape, int rarity = 4) {
    using Limits = std::numeric_limits<float>;
    const float special[] = {0.0F,           -0.0F,         Limits::infinity(),
                             -Limits::max(), Limits::min(), -Limits::denorm_min(),
                             1e-40F,         2.5F / 64,     std::bit_cast<float>(0xFFC12345U)};
    return random.tensor<float>(shape, [&] {
      return random.between(1, rarity) == 1 ? special[random.between(0, 8)] : random.reals({})[0];
    });
  }

  Source shared_source(i64 length, int bits) {
    const auto draw = [&] { return random.between(0, (1 << bits) - 1); };
    return {length, bits, random.tensor<u32>({length}, draw)};
  }

  Source philox_source(i64 length, int bits) {
    return {length, bits, {}, static_cast<u32>(random.between(0, 0xFFFFFFFF)), 0x301};
  }

  /// Zeros and both ends are common.
  Tensor<i32> levels(const Shape& shape, i32 top, bool with_sign) {
    return random.tensor<i32>(shape, [&] {
      const i64 magnitude = std::clamp<i64>(random.between(-top / 3, top + top / 8), 0, top);
      return with_sign && random.between(0, 1) == 1 ? -magnitude : magnitude;
    });
  }

  void check_stochastic(const Convolution& shape, const Source& inputs, const Source& weights,
                        i64 samples) {
    const Shape kernel{shape.filters, shape.group_channels(), shape.rows.kernel,
                       shape.columns.kernel};
    for (const bool shortcuts : {false, true}) {
      const bool with_sign = random.between(0, 1) == 1;
      SCOPED_TRACE(text("shortcuts ", shortcuts, ", signed ", with_sign));
      check(StochasticConv{shape, levels(kernel, weights.top(), true), inputs, weights, with_sign,
                           shortcuts},
            {levels({samples, shape.inputs()}, inputs.top(), with_sign)}, samples);
    }
  }

  Random random{1};
};

/// Sizes that fill no tile, with every option of a convolution.
std::vector<Convolution> convolutions() {
  return {
      make_dense(1, 1),
      make_dense(37, 11),
      make_dense(130, 67),
      make_convolution({1, 9, 8}, {8, 1, 5, 5}, {.pads = 2}),
      make_convolution({3, 7, 9}, {17, 3, 3, 2}, {.stride = {2, 1}, .pads = {1, 0, 2, 3}}),
      make_convolution({6, 8, 7}, {10, 3, 2, 3}, {.dilation = {3, 2}, .pads = 4, .groups = 2}),
      make_convolution({5, 6, 6}, {5, 1, 3, 3}, {.stride = 2, .pads = 1, .groups = 5}),
      make_convolution({9, 4, 5}, {35, 9, 1, 1}, {.stride = {1, 3}}),
  };
}

std::vector<Window> pools() {
  return {
      make_window({1, 1, 1}, 1, {}),
      make_window({10, 3, 5}, 1, {}),
      make_window({8, 6, 6}, 2, {.stride = 2}),
      make_window({19, 7, 9}, {3, 2}, {.stride = {2, 1}, .pads = {1, 0, 2, 1}}),
      make_window({3, 8, 7}, 3, {.stride = 2, .pads = 1}, true),
  };
}

TEST_P(Steps, Transpose) {
  for (const i64 words : {1, 2, 6, 32}) {
    for (const auto& [rows, columns] : {std::pair{1, 7}, {33, 5}, {70, 41}}) {
      check(Transpose{rows, columns, 4 * words},
            {random.integers({3, rows, columns, words}, -1e9, 1e9)}, 3);
    }
  }
}

TEST_P(Steps, AddAndRelu) {
  for (const i64 size : {1, 15, 257, 40'001}) {
    check(Add{size}, {wild_reals({3, size}), wild_reals({3, size})}, 3);
    check(Relu{size, Number::real}, {wild_reals({3, size})}, 3);
    check(Relu{size, Number::level}, {random.integers({3, size}, -9, 9)}, 3);
  }
}

TEST_P(Steps, Pool) {
  for (const Window& window : pools()) {
    const Shape shape{3, window.input_pixels(), window.channels};
    for (const auto kind : {Pool::Kind::max, Pool::Kind::mean, Pool::Kind::mean_with_pads}) {
      check(Pool{window, kind, Number::real}, {wild_reals(shape)}, 3);
      check(Pool{window, kind, Number::level}, {random.integers(shape, -2147483647, 2147483647)},
            3);
    }
  }
}

TEST_P(Steps, RealConv) {
  for (const Convolution& shape : convolutions()) {
    // The small scale makes products subnormal, or a zero of either sign.
    for (const float scale : {1.0F, 1e-44F}) {
      const auto weights = random.reals(
          {shape.filters, shape.group_channels(), shape.rows.kernel, shape.columns.kernel}, -scale,
          scale);
      const RealConv step{shape, weights, random.reals({shape.filters}, -scale, scale),
                          random.between(0, 1) == 1};
      check(step, {wild_reals({7, shape.inputs()}, 100)}, 7);
    }
  }
}

TEST_P(Steps, ToLevels) {
  for (const i64 size : {1, 15, 257, 40'001}) {
    check(ToLevels{size, 64.0F, {50, 2}, 7}, {wild_reals({3, size})}, 3);
    check(ToLevels{size, 0x1p24F, {1 << 24, 0}}, {wild_reals({3, size})}, 3);
    check(ToLevels{size, {}, {64, 0}}, {random.integers({3, size}, -99, 99)}, 3);
  }
}

TEST_P(Steps, Encode) {
  for (const i64 length : awkward_lengths) {
    for (const Source& source :
         {shared_source(length, 0), shared_source(length, 7), shared_source(length, 24),
          philox_source(length, 1), philox_source(length, 16), philox_source(length, 23)}) {
      SCOPED_TRACE(text("length ", length, ", bits ", source.bits));
      for (const int rails : {1, 2}) {
        check(Encode{301, source, rails}, {levels({2, 301}, source.top(), true)}, 2);
      }
    }
  }
}

TEST_P(Steps, CountConv) {
  for (const i64 length : awkward_lengths) {
    for (const Convolution& shape : convolutions()) {
      SCOPED_TRACE(text("length ", length, ", filters ", shape.filters));
      for (const Gate gate : {Gate::And, Gate::Xnor}) {
        check(CountConv{shape, length, gate},
              {random.words({3, shape.inputs()}, length),
               random.words({shape.filters, shape.fan_in()}, length)},
              3);
      }
    }
  }
}

TEST_P(Steps, CountConvOverSeveralTiles) {
  for (const auto& [shape, samples, length] :
       {std::tuple{make_dense(67, 261), 263, 200},
        {make_dense(1100, 5), 2, 4096},
        {make_convolution({16, 13, 12}, {70, 16, 3, 3}, {.pads = 1}), 3, 256}}) {
    check(CountConv{shape, length, Gate::And},
          {random.words({samples, shape.inputs()}, length),
           random.words({shape.filters, shape.fan_in()}, length)},
          samples);
  }
}

TEST_P(Steps, StochasticConv) {
  for (const i64 length : awkward_lengths) {
    const int bits = std::bit_width(static_cast<u64>(length - 1));
    for (const Convolution& shape : convolutions()) {
      SCOPED_TRACE(text("length ", length, ", filters ", shape.filters));
      check_stochastic(shape, shared_source(length, bits), shared_source(length, bits), 3);
      check_stochastic(shape, shared_source(length, 5), philox_source(length, 16), 1);
      check_stochastic(shape, philox_source(length, 16), shared_source(length, 20), 2);
    }
  }
}

TEST_P(Steps, StochasticConvOverSeveralTiles) {
  const auto shape = make_convolution({16, 13, 12}, {70, 16, 3, 3}, {.pads = 1});
  check_stochastic(shape, shared_source(256, 8), shared_source(256, 8), 3);
  check_stochastic(make_dense(67, 261), philox_source(32, 8), philox_source(32, 8), 263);
  check_stochastic(make_dense(5, 3), shared_source(70'001, 17), shared_source(70'001, 17), 2);
}

TEST_P(Steps, StochasticConvWithEveryBitSet) {
  for (const i64 length : {1024, 32'767}) {
    const Source source = shared_source(length, 4);
    for (const bool shortcuts : {false, true}) {
      const auto weights = random.tensor<i32>({2, 300, 1, 1}, [] { return -16; });
      const StochasticConv step{make_dense(300, 2), weights, source, source, false, shortcuts};
      const auto sums = run_step(backend(), step, {random.integers({1, 300}, 16, 16)}, 1).result;
      EXPECT_EQ(sums[1], -300 * length);
    }
  }
}

TEST_P(Steps, Rescale) {
  const auto values = []<class T>(const Tensor<T>& from) {
    return std::vector<T>(from.begin(), from.end());
  };
  for (const Window& pool : pools()) {
    const Shape channels{pool.channels};
    for (const i64 bound : {9, 2'147'483'647}) {
      const auto sums = random.integers({3, pool.input_pixels(), pool.channels}, -bound, bound);
      const auto bias = [&] { return random.between(-bound, bound) * (bound / 4); };
      const LevelScale to_levels{values(random.integers(channels, 0, bound / 2)),
                                 values(random.integers(channels, 0, bound == 9 ? 2 : 62)),
                                 values(random.tensor<i64>(channels, bias))};
      const RealScale to_reals{values(random.reals(channels, 0, 1)),
                               values(random.reals(channels))};
      for (const bool relu : {false, true}) {
        check(Rescale{pool, to_levels, relu}, {sums}, 3);
        check(Rescale{pool, to_levels, relu, Clip{8, 2}}, {sums}, 3);
        check(Rescale{pool, to_reals, relu}, {sums}, 3);
      }
    }
  }
}

ON_EVERY_BACKEND(Steps);

}  // namespace
}  // namespace bitspike::detail
