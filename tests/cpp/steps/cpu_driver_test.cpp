// The ways in which the CPU drivers divide their work, and the threads that they divide it among.

#include <thread>

#include "bitspike/core/threads.hpp"
#include "step_fixture.hpp"

namespace bitspike::detail {
namespace {

class CpuDrivers : public Steps {
 protected:
  ~CpuDrivers() override { set_threads(usual_threads_); }

  /// Every step with weights, at a number of threads that has nothing to do with the shape.
  void check_products(const Convolution& shape, i64 samples, i64 length) {
    set_threads(static_cast<int>(random.between(1, 19)));
    SCOPED_TRACE(text("threads ", threads(), ", filters ", shape.filters, ", length ", length));
    const Shape kernel{shape.filters, shape.group_channels(), shape.rows.kernel,
                       shape.columns.kernel};
    check(RealConv{shape, random.reals(kernel), random.reals({shape.filters})},
          {random.reals({samples, shape.inputs()})}, samples);
    check(CountConv{shape, length, random.between(0, 1) == 1 ? Gate::And : Gate::Xnor},
          {random.words({samples, shape.inputs()}, length),
           random.words({shape.filters, shape.fan_in()}, length)},
          samples);
    const int bits = static_cast<int>(random.between(3, 10));
    check_stochastic(shape, shared_source(length, bits), shared_source(length, bits), samples);
    check_stochastic(shape, philox_source(length, 16), philox_source(length, 16), samples);
  }

 private:
  int usual_threads_ = threads();
};

TEST_P(CpuDrivers, RandomShapes) {
  for (int trial = 0; trial < 60; ++trial) {
    const auto upto = [&](i64 most) { return random.between(1, most); };
    const i64 groups = upto(3);
    const i64 channels = upto(6);
    const Shape weights{groups * upto(upto(40)), channels, upto(4), upto(4)};
    const ConvOptions options{{upto(upto(5)), upto(upto(5))},
                              {upto(upto(3)), upto(upto(3))},
                              {upto(6) - 1, upto(6) - 1, upto(6) - 1, upto(6) - 1},
                              groups};
    const Shape image{groups * channels, 9 + upto(6), 9 + upto(6)};
    const i64 samples = upto(3);
    check_products(make_convolution(image, weights, options), samples, upto(upto(2500)));
  }
}

TEST_P(CpuDrivers, ShapesThatAreDivided) {
  check_products(make_dense(70, 1100), 2, 512);
  check_products(make_dense(300, 9), 41, 1000);
  check_products(make_dense(3, 2), 2, 20'001);
  check_products(make_convolution({2, 90, 70}, {24, 2, 3, 3}, {.pads = 1}), 1, 128);
  check_products(
      make_convolution({2, 3, 3}, {3, 2, 2, 2}, {.dilation = 900, .pads = {899, 899, 1, 1}}), 2,
      65);
}

TEST_P(CpuDrivers, ALayerTooLargeForATableByWeight) {
  for (const int count : {1, 7}) {
    set_threads(count);
    check_stochastic(make_dense(130, 201), shared_source(1000, 10), shared_source(1000, 9), 3);
    check_stochastic(make_convolution({120, 3, 4}, {50, 60, 3, 3}, {.pads = 1, .groups = 2}),
                     shared_source(1000, 10), shared_source(1000, 10), 1);
  }
}

TEST_P(CpuDrivers, PhiloxFollowsTheStepsOfASequence) {
  const Source source = philox_source(100, 16);
  const Tensor<i32> inputs = levels({6, 9}, source.top(), true);
  const StochasticConv layer{make_dense(9, 2), levels({2, 9, 1, 1}, source.top(), true), source,
                             source};
  for (const Step& step : {Step{Generate{9, source}}, Step{layer}}) {
    const auto result = [&](const Backend& on) {
      const auto queue = on.queue();
      const Batch batch{
          .operands = {queue->upload(inputs)}, .samples = 6, .steps = 3, .first_step = 5};
      const Buffer buffer = on.prepare(step)->run(*queue, batch);
      return Tensor<i32>::sharing({buffer.bytes / 4}, buffer.handle);
    };
    EXPECT_TRUE(same_bits(result(backend()), result(cpu::scalar_backend())));
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CpuDrivers);
INSTANTIATE_TEST_SUITE_P(On, CpuDrivers,
                         testing::ValuesIn(cpu::backends().begin() + 1, cpu::backends().end()),
                         backend_label);

TEST(Threads, ServeSeveralCallersAtOnce) {
  const auto call_often = [] {
    for (i64 count = 1; count < 300; ++count) {
      std::vector<int> visits(count);
      parallel_for(count, [&](i64 index) { ++visits[index]; });
      ASSERT_EQ(visits, std::vector<int>(count, 1));
    }
    EXPECT_THROW(parallel_for(9, [](i64) { fail("on purpose"); }), ArgumentError);
  };
  const std::jthread callers[] = {std::jthread(call_often), std::jthread(call_often),
                                  std::jthread(call_often)};
}

}  // namespace
}  // namespace bitspike::detail
