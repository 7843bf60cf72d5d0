// The first GPU's ceilings, the baseline, and each tier's dense product and the OR adder,
// on random bits. Times are those of launches queued back to back.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <random>

#include "bitspike/gpu/backends.hpp"
#include "bitspike/gpu/driver/queue.hpp"
#include "bitspike/gpu/tiers.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr const char* own_source =
#include "gpu_kernels.inc"
    ;

std::string with_parts(const std::string& file) {
  return embedded_source({"prelude.h", file}) + own_source;
}

constexpr int group_size = 256;
constexpr i64 length = 1024;

/// `size` samples, neurons and inputs.
struct Problem {
  explicit Problem(i64 extent) : size(extent), x(random_streams(1)), w(random_streams(2)) {}

  Tensor<u64> random_streams(u64 seed) const {
    std::vector<u64> words(size * size * words_for(length));
    std::generate(words.begin(), words.end(), std::mt19937_64(seed));
    return {{size, size, words_for(length)}, std::move(words)};
  }

  double bit_macs() const { return static_cast<double>(size * size * size * length); }

  i64 size;
  Tensor<u64> x, w;
};

template <class Launch>
void measure(benchmark::State& state, Queue& queue, double bit_macs, const Launch& launch) {
  constexpr int launches = 20;
  launch();
  queue.finish();
  while (state.KeepRunningBatch(launches)) {
    for (int i = 0; i < launches; ++i) launch();
    queue.finish();
  }
  state.counters["bit_macs"] = {bit_macs, benchmark::Counter::kIsIterationInvariantRate};
}

class Suite {
 public:
  explicit Suite(const Hardware& hardware)
      : context_(hardware), problem_(hardware.is_gpu ? 1024 : 128) {}

  /// `thread_bit_macs` is the work of one work-item in one round.
  void ceiling(benchmark::State& state, const Recipe& recipe, double thread_bit_macs) {
    const u32 rounds = 1024;
    const i64 groups = i64{8} * context_.hardware().compute_units;
    DeviceQueue queue(context_);
    const Buffer bits = queue.upload(problem_.x);
    const Buffer out = queue.allocate(4 * groups * group_size);
    const Function& function = context_.function(recipe, "ceiling");
    measure(state, queue, thread_bit_macs * rounds * static_cast<double>(groups * group_size), [&] {
      queue.launch_groups(function, groups, group_size, {bits, out, rounds});
    });
  }

  void baseline(benchmark::State& state) {
    DeviceQueue queue(context_);
    measure(state, queue, problem_.bit_macs(), baseline_launch(queue));
  }

  void dense(benchmark::State& state, const Backend& on, bool with_download) {
    const i64 size = problem_.size;
    const auto kernel = on.prepare(CountConv{make_dense(size, size), length, Gate::And});
    const auto queue = on.queue();
    const Batch batch{{queue->upload(problem_.x), queue->upload(problem_.w)}, size};
    if (!agrees_with_baseline(queue->download(kernel->run(*queue, batch)))) {
      disagreed = true;
      state.SkipWithError("the counts differ from the baseline's");
      return;
    }
    measure(state, *queue, problem_.bit_macs(), [&] {
      const Buffer counts = kernel->run(*queue, batch);
      if (with_download) queue->download(counts);
    });
  }

  /// No kernel looks at its ORs before the end, so the bits do not matter to the time.
  void or_adder(benchmark::State& state, const Backend& on) const {
    const i64 size = problem_.size;
    const auto kernel =
        on.prepare(GateConv{make_dense(size, size), length, GateConv::Inputs::one_rail,
                            [this] { return problem_.w; }, false, size});
    const auto queue = on.queue();
    const Batch batch{{queue->upload(problem_.x)}, size};
    measure(state, *queue, problem_.bit_macs(), [&] { kernel->run(*queue, batch); });
  }

  bool disagreed = false;

 private:
  std::function<Buffer()> baseline_launch(DeviceQueue& queue) {
    const i64 size = problem_.size;
    return [&queue, size, function = &context_.function({with_parts("prelude.h")}, "baseline"),
            x = queue.upload(problem_.x), w = queue.upload(problem_.w)] {
      Buffer counts = queue.allocate(8 * size * size);
      queue.launch_groups(
          *function, size * size, group_size,
          {x, w, counts, static_cast<u32>(size), static_cast<u32>(size * words_for(length))});
      return counts;
    };
  }

  bool agrees_with_baseline(const HostBytes& counts) {
    const Shape shape{problem_.size, problem_.size};
    if (expected_.size() == 0) {
      DeviceQueue queue(context_);
      expected_ = Tensor<i64>::sharing(shape, queue.download(baseline_launch(queue)())).copy();
    }
    return std::ranges::equal(Tensor<i64>::sharing(shape, counts), expected_);
  }

  Context context_;
  Problem problem_;
  Tensor<i64> expected_;
};

template <class Body>
void add(const std::string& name, const Body& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

int run_suite() {
  if (survey().devices.empty()) fail(listed(survey().problems));
  const Hardware& device = survey().devices.front();
  Suite suite(device);
  benchmark::AddCustomContext("device", backend(device.name).description());
  add("ceiling/popcount",
      [&](benchmark::State& state) { suite.ceiling(state, {with_parts("prelude.h")}, 16 * 32); });
  add("baseline", [&](benchmark::State& state) { suite.baseline(state); });
  add("dense/or_adder",
      [&](benchmark::State& state) { suite.or_adder(state, backend(device.name)); });
  for (const Tier& tier : all_tiers()) {
    if (!tier.why_unfit(device).empty()) continue;
    const Backend* on = &backend(text(device.name, ":", tier.name));
    if (tier.name == "mma" || tier.name == "wgmma") {
      const Recipe recipe{with_parts(tier.name + ".cl"), "", tier.needs_sm_90a};
      const double work =
          tier.name == "mma" ? 16 * (16 * 8 * 256) / 32 : 4 * (64 * 256 * 256) / 128;
      add("ceiling/" + tier.name,
          [=, &suite](benchmark::State& state) { suite.ceiling(state, recipe, work); });
    }
    add("dense/" + tier.name,
        [on, &suite](benchmark::State& state) { suite.dense(state, *on, false); });
    add("dense_and_download/" + tier.name,
        [on, &suite](benchmark::State& state) { suite.dense(state, *on, true); });
  }
  benchmark::RunSpecifiedBenchmarks();
  return suite.disagreed ? 1 : 0;
}

}  // namespace
}  // namespace bitspike::detail::gpu

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  try {
    return bitspike::detail::gpu::run_suite();
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
