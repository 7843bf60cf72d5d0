// Times steps on the first GPU, with resident operands. Each time is that of one run
// among several that are queued together.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <iostream>
#include <random>

#include "bitspike/gpu/backends.hpp"

namespace bitspike::detail {

inline constexpr int queued_runs = 8;

inline const Backend& first_device() {
  if (gpu::survey().devices.empty()) fail(listed(gpu::survey().problems));
  return gpu::backend(gpu::survey().devices.front().name);
}

/// Each made from a random number in [0, 1). They repeat, so that many are quick to make.
template <class T, class Make>
Tensor<T> drawn(const Shape& shape, const Make& make) {
  std::mt19937 random(2);
  std::vector<T> period(100'003);
  for (T& value : period) value = static_cast<T>(make(std::generate_canonical<double, 32>(random)));
  std::vector<T> values;
  while (std::ssize(values) < element_count(shape)) {
    values.insert(values.end(), period.begin(), period.end());
  }
  values.resize(element_count(shape));
  return {shape, std::move(values)};
}

template <class T>
Tensor<T> between(const Shape& shape, double low, double high) {
  return drawn<T>(shape, [&](double u) { return low + (high - low) * u; });
}

/// Uploads the operands of so many rows.
using Operands = std::function<std::vector<Buffer>(Queue&, i64)>;

template <class T>
Operands numbers(i64 elements, double low, double high) {
  return [=](Queue& queue, i64 rows) {
    return std::vector{queue.upload(between<T>({rows, elements}, low, high))};
  };
}

inline Operands packed(i64 elements, double rate) {
  return [=](Queue& queue, i64 rows) {
    std::mt19937 random(3);
    const auto word = [&](double /*unused*/) {
      u64 bits = 0;
      for (int bit = 0; bit < 64; ++bit)
        bits = 2 * bits + std::bernoulli_distribution(rate)(random);
      return bits;
    };
    return std::vector{queue.upload(drawn<u64>({rows, words_for(elements)}, word))};
  };
}

inline void add(const std::string& name, const std::function<Step()>& make,
                const Operands& operands, i64 sequences, i64 steps) {
  const auto body = [=](benchmark::State& state) {
    const Backend& on = first_device();
    const Step step = make();
    const auto kernel = on.prepare(step);
    const auto queue = on.queue();
    std::vector<Buffer> slots;
    for (const i64 bytes : state_bytes(step)) slots.push_back(queue->zeros(sequences * bytes));
    Batch batch{operands(*queue, sequences * steps), sequences * steps, 0, queue->zeros(8), steps};
    batch.state = slots.data();
    const auto run = [&] {
      for (int i = 0; i < queued_runs; ++i) kernel->run(*queue, batch);
      queue->finish();
    };
    run();
    while (state.KeepRunningBatch(queued_runs)) run();
  };
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->Iterations(2 * queued_runs)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

inline int time_steps(int argc, char** argv, void (*add_all)()) try {
  benchmark::Initialize(&argc, argv);
  benchmark::AddCustomContext("device", first_device().description());
  add_all();
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

}  // namespace bitspike::detail
