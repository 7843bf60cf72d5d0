// The float, integer and stateful steps on the first OpenCL device, with resident operands. Each
// time is that of one run and the wait for its end.

#include <benchmark/benchmark.h>

#include <functional>
#include <iostream>
#include <random>

#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/gpu/backends.hpp"

namespace bitspike::detail {
namespace {

/// Within +-top. The values repeat, so that gigabytes are quick to make.
template <class T>
Tensor<T> noise(const Shape& shape, double top) {
  constexpr std::size_t period = 65521;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> draw(-top, top);
  std::vector<T> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = i < period ? static_cast<T>(draw(random)) : values[i - period];
  }
  return {shape, std::move(values)};
}

template <class T = float>
Buffer resident(Queue& queue, i64 elements, double top = 1) {
  return queue.upload(noise<T>({elements}, top));
}

class Suite {
 public:
  explicit Suite(const gpu::Hardware& device)
      : on_(gpu::backend(device.name)), shrink_(device.is_gpu ? 1 : 64) {
    benchmark::AddCustomContext("device", on_.description());
  }

  void add_streaming() const {
    const i64 count = (i64{1} << 28) / shrink_;
    for (const auto& [name, op] : {std::pair{"add", Operator::add}, {"divide", Operator::divide}}) {
      add_step(name, make_elementwise(op, {count}, {count}), {count, count});
    }
    add_step("add_row", make_elementwise(Operator::add, {count / 64, 64}, {64}), {count, 64});
    add_step("sum", Sum{1, count, 1, Sum::Of::reals}, {count});
    add_step("sum_int32", Sum{1, count, 1, Sum::Of::signed_integers}, {count});
    add_step("sum_rows_of_four", Sum{count / 4, 4, 1, Sum::Of::reals}, {count});
    add_step("sum_columns", Sum{1, count / 1024, 1024, Sum::Of::reals}, {count});
    for (const i64 bytes : {4, 1}) {
      add_step(text("transpose/", bytes), Transpose{64, 3136, bytes}, {784 * bytes * 64},
               64 / shrink_);
    }
    add_step("causal_conv", CausalConv{4096, 4, noise<float>({4096, 4}, 1)}, {4096}, 64 / shrink_,
             64);
    for (const i64 steps : {1, 16}) {
      add_step(text("gated_delta/", steps), GatedDelta{32, 128, 128, 1}, {4096, 4096, 4096, 32, 32},
               64 / shrink_, steps);
    }
  }

  void add_convolutions(const std::string& name, const Convolution& shape, i64 batch) const {
    const i64 samples = ceil_div(batch, shrink_);
    const Shape kernel{shape.filters, shape.group_channels(), shape.rows.kernel,
                       shape.columns.kernel};
    const auto integers = noise<i32>(kernel, 127);
    const std::vector<i32> ones(shape.filters, 1);
    const auto add_one = [&](const char* kind, const Step& step, auto upload, double top) {
      add(text(kind, "/", name), [=, this](benchmark::State& state) {
        const auto queue = on_.queue();
        measure(state, *queue, step, {{upload(*queue, samples * shape.inputs(), top)}, samples});
        set_rate(state, "macs", samples * shape.outputs() * shape.fan_in());
      });
    };
    add_one("float", RealConv{shape, noise<float>(kernel, 1), noise<float>({shape.filters}, 1)},
            resident<float>, 1);
    add_one("int8", IntConv{shape, integers, 255, false, {}, {{3, 0, -2, 10, ones, ones}}},
            resident<std::int8_t>, 127);
    add_one("fixed8", IntConv{shape, integers, 127}, resident<i32>, 127);
    add_one("fixed16", IntConv{shape, noise<i32>(kernel, 32767), 32767, true}, resident<i32>,
            32767);
  }

 private:
  static void add(const std::string& name, const std::function<void(benchmark::State&)>& body) {
    benchmark::RegisterBenchmark(name.c_str(), body)
        ->Iterations(40)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
  }

  static void set_rate(benchmark::State& state, const char* name, i64 each_time) {
    state.counters[name] = {static_cast<double>(each_time),
                            benchmark::Counter::kIsIterationInvariantRate};
  }

  void measure(benchmark::State& state, Queue& queue, const Step& step, const Batch& batch) const {
    const auto kernel = on_.prepare(step);
    const auto run = [&] {
      kernel->run(queue, batch);
      queue.finish();
    };
    for (int warming = 0; warming < 3; ++warming) run();
    while (state.KeepRunning()) run();
  }

  /// Each operand has so many 32-bit `words` in a row. The rate counts them, the result, and the
  /// state both read and written.
  void add_step(const std::string& name, const Step& step, const std::vector<i64>& words,
                i64 sequences = 1, i64 steps = 1) const {
    add(name, [=, this](benchmark::State& state) {
      const auto queue = on_.queue();
      const std::vector<i64> slots = state_bytes(step);
      Buffer memory = resident(*queue, slots.empty() ? 0 : sequences * slots[0] / 4);
      Batch batch{.operands = {}, .samples = sequences * steps, .steps = steps, .state = &memory};
      i64 bytes = batch.samples * output_bytes(step) + 2 * memory.bytes;
      for (const i64 count : words) {
        bytes += batch.operands.emplace_back(resident(*queue, batch.samples * count, 0.1)).bytes;
      }
      measure(state, *queue, step, batch);
      set_rate(state, "bytes", bytes);
    });
  }

  const Backend& on_;
  i64 shrink_;  ///< a device that is no GPU gets smaller work
};

void run_suite() {
  if (gpu::survey().devices.empty()) fail(listed(gpu::survey().problems));
  const Suite suite(gpu::survey().devices.front());
  suite.add_streaming();
  const Convolution large = make_convolution({64, 56, 56}, {64, 64, 3, 3}, {.pads = 1});
  suite.add_convolutions("64x56x56", large, 64);
  suite.add_convolutions("64x56x56_single", large, 1);
  suite.add_convolutions("512x7x7_single",
                         make_convolution({512, 7, 7}, {512, 512, 3, 3}, {.pads = 1}), 1);
  suite.add_convolutions(
      "depthwise", make_convolution({96, 56, 56}, {96, 1, 3, 3}, {.pads = 1, .groups = 96}), 64);
  suite.add_convolutions("mnist_first", make_convolution({1, 28, 28}, {8, 1, 5, 5}, {.pads = 2}),
                         2500);
  suite.add_convolutions("mnist_second", make_convolution({8, 14, 14}, {16, 8, 5, 5}, {.pads = 2}),
                         2500);
  suite.add_convolutions("mnist_dense", make_dense(256, 10), 2500);
  benchmark::RunSpecifiedBenchmarks();
}

}  // namespace
}  // namespace bitspike::detail

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  try {
    bitspike::detail::run_suite();
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
