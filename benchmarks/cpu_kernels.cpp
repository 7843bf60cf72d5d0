// The CPU kernels on random data, beside the ceiling of each instruction set.
// Usage: cpu_kernels [--threads=N] [Google Benchmark's options]

#include <benchmark/benchmark.h>

#include <bit>
#include <functional>
#include <random>
#include <string>

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/backends.hpp"
#include "cpu_ceiling.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 length = 1024;

template <class T, class Draw>
Tensor<T> random_tensor(const Shape& shape, const Draw& draw) {
  static std::mt19937_64 engine;
  std::vector<T> values(element_count(shape));
  for (T& value : values) value = static_cast<T>(draw(engine()));
  return {shape, std::move(values)};
}

Tensor<u64> random_words(const Shape& shape) { return random_tensor<u64>(shape, std::identity{}); }

void report(benchmark::State& state, const char* unit, i64 each_iteration) {
  state.counters[unit] = {static_cast<double>(each_iteration),
                          benchmark::Counter::kIsIterationInvariantRate};
}

using Ceiling = u64 (*)(const u64*, int);

[[maybe_unused]] void time_ceiling(benchmark::State& state, Ceiling multiply) {
  using ceiling::row_words, ceiling::rows;
  constexpr int repeats = 1000;
  alignas(64) u64 words[2 * rows * row_words];
  std::ranges::copy(random_words({std::ssize(words)}), words);
  u64 expected = 0;
  for (int x = 0; x < rows * row_words; ++x) {
    for (int row = rows; row < 2 * rows; ++row) {
      expected += std::popcount(words[x] & words[row * row_words + x % row_words]);
    }
  }
  if (multiply(words, 3) != 3 * expected) return state.SkipWithError("wrong count");
  const i64 tasks = 32 * threads();
  while (state.KeepRunning()) {
    parallel_for(tasks, [&](i64) { benchmark::DoNotOptimize(multiply(words, repeats)); });
  }
  report(state, "bit_macs", tasks * repeats * ceiling::bit_macs);
}

template <class... Operands>
void time_step(benchmark::State& state, const Backend& backend, const Step& step, i64 samples,
               const Operands&... operands) {
  const auto kernel = backend.prepare(step);
  const auto queue = backend.queue();
  const Batch batch{{queue->upload(operands)...}, samples, 0, queue->zeros(8)};
  while (state.KeepRunning()) benchmark::DoNotOptimize(kernel->run(*queue, batch));
}

void time_dense(benchmark::State& state, const Backend* backend) {
  constexpr i64 samples = 256, neurons = 256, inputs = 784;
  time_step(state, *backend, CountConv{make_dense(inputs, neurons), length, Gate::And}, samples,
            random_words({samples, inputs, words_for(length)}),
            random_words({neurons, inputs, words_for(length)}));
  report(state, "bit_macs", samples * neurons * inputs * length);
}

using Design = void (*)(GateConv&);

/// With a fan-in above 512 this one can saturate, so each cycle must be followed.
void with_counter_adder(GateConv& step) {
  step.counter_adder = {static_cast<i32>(step.shape.fan_in()), 1024, step.rails() == 2};
}

constexpr std::pair<const char*, Design> designs[] = {
    {"exact", [](GateConv&) {}},
    {"or", [](GateConv& step) { step.group = step.shape.fan_in(); }},
    {"xnor", [](GateConv& step) { step.inputs = GateConv::Inputs::complemented; }},
    {"two_rails", [](GateConv& step) { step.inputs = GateConv::Inputs::two_rails; }},
    {"or_groups", [](GateConv& step) { step.group = 4; }},
    {"approximate", [](GateConv& step) { step.pairs = true; }},
    {"counter_adder", with_counter_adder},
    {"conditional", [](GateConv& step) { step.conditional = true; }},
    {"ugemm", [](GateConv& step) {
       step.inputs = GateConv::Inputs::complemented;
       step.conditional = true;
       with_counter_adder(step);
     }}};

void time_gates(benchmark::State& state, const Backend* backend, const Convolution& shape,
                i64 samples, Design design) {
  GateConv step{shape, length, GateConv::Inputs::one_rail, {}};
  design(step);
  step.weights = [&] {
    return random_words({shape.filters, shape.fan_in(), step.rails(), words_for(length)});
  };
  time_step(state, *backend, step, samples,
            random_words({samples, shape.inputs(), step.input_rails(), words_for(length)}));
  report(state, "bit_macs", samples * shape.outputs() * shape.fan_in() * length);
}

/// The steps around the product, each making 8 MiB.
void time_streams(benchmark::State& state, const Backend* backend, Step (*make)()) {
  const Step step = make();
  constexpr i64 streams = 1 << 16;
  const auto level = [](u64 bits) { return bits % length; };
  if (std::holds_alternative<Generate>(step)) {
    time_step(state, *backend, step, streams / 1024, random_tensor<i32>({streams}, level));
  } else {
    const Tensor<u64> words = random_words({streams, words_for(length)});
    time_step(state, *backend, step, 8 * words.size() / output_bytes(step), words, words);
  }
  report(state, "bits", streams * length);
}

template <class T>
Tensor<T> random_below(u64 end, const Shape& shape = {1024}) {
  return random_tensor<T>(shape, [end](u64 bits) { return bits % end; });
}

constexpr std::pair<const char*, Step (*)()> stream_steps[] = {
    {"generate",
     []() -> Step {
       return Generate{1024,
                       {length, 10, random_below<u32>(length)},
                       1,
                       false,
                       random_below<u32>(length),
                       random_below<i32>(10)};
     }},
    {"generate_philox",
     []() -> Step {
       return Generate{1024, {length, 10, {}}, 1, false, random_below<u32>(length)};
     }},
    {"corrupt",
     []() -> Step {
       return Corrupt{{length, 24, {}}, 170'000, random_below<u32>(1), random_below<u32>(1), false};
     }},
    {"quantise",
     []() -> Step {
       return Quantise{1024, 1024.0F, {-1024, 1024, 0}, 0, BS_ROUND_UP, true};
     }},
    {"logic",
     []() -> Step {
       return Logic{length, 2, 6};
     }},
    {"shift",
     []() -> Step {
       return ShiftStream{length, 3};
     }},
    {"machine", []() -> Step {
       return Machine{length, 1, random_below<i32>(64, {32, 2}), 0};
     }}};

Shape weights_of(const Convolution& shape) {
  return {shape.filters, shape.group_channels(), shape.rows.kernel, shape.columns.kernel};
}

enum class Path { product, philox, shortcuts, reals };

/// One layer. Half of its inputs are zero, as after a ReLU.
void time_layer(benchmark::State& state, const Backend* backend, const Convolution& shape,
                i64 samples, Path path) {
  const i64 macs = samples * shape.outputs() * shape.fan_in();
  if (path == Path::reals) {
    const auto real = [](u64 bits) { return static_cast<float>(bits % 99) - 49; };
    const RealConv step{shape, random_tensor<float>(weights_of(shape), real),
                        random_tensor<float>({shape.filters}, real), true};
    time_step(state, *backend, step, samples,
              random_tensor<float>({samples, shape.inputs()}, real));
    return report(state, "macs", macs);
  }
  const auto source = [&] {
    const auto number = [](u64 bits) { return bits % length; };
    return path == Path::philox ? Source{length, 16, {}}
                                : Source{length, 10, random_tensor<u32>({length}, number)};
  };
  const auto level = [top = source().top()](u64 bits) {
    return static_cast<i32>(bits % (2 * top + 1)) - top;
  };
  const StochasticConv step{shape,    random_tensor<i32>(weights_of(shape), level),
                            source(), source(),
                            false,    path == Path::shortcuts};
  const auto input = [&](u64 bits) { return std::max(level(bits), 0); };
  time_step(state, *backend, step, samples, random_tensor<i32>({samples, shape.inputs()}, input));
  report(state, "bit_macs", macs * length);
}

template <class... Arguments>
void add(const std::string& name, const Arguments&... arguments) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks)
  benchmark::RegisterBenchmark(name.c_str(), arguments...)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_all(const Backend* backend) {
  const std::string isa = backend->name().substr(std::size("cpu"));
#if defined(__x86_64__)
  add("ceiling/" + isa, &time_ceiling, isa == "avx2" ? ceiling::avx2 : ceiling::avx512);
#endif
  add("dense/" + isa, &time_dense, backend);
  const std::tuple<const char*, Convolution, i64> layers[] = {
      {"conv_1x8", make_convolution({1, 28, 28}, {8, 1, 5, 5}, {.pads = 2}), 128},
      {"conv_8x16", make_convolution({8, 14, 14}, {16, 8, 5, 5}, {.pads = 2}), 128},
      {"conv_64x64", make_convolution({64, 56, 56}, {64, 64, 3, 3}, {.pads = 1}), 1},
      {"dense_784x256", make_dense(784, 256), 256}};
  for (const auto& [layer, shape, samples] : layers) {
    for (const auto& [name, path] : {std::pair{"product", Path::product},
                                     {"philox", Path::philox},
                                     {"shortcuts", Path::shortcuts},
                                     {"reals", Path::reals}}) {
      add(text(layer, "/", name, "/", isa), &time_layer, backend, shape, samples, path);
    }
    for (const auto& [name, design] : designs) {
      add(text(layer, "/gates/", name, "/", isa), &time_gates, backend, shape, samples, design);
    }
  }
  for (const auto& [name, make] : stream_steps) {
    add(text("streams/", name, "/", isa), &time_streams, backend, make);
  }
}

}  // namespace
}  // namespace bitspike::detail

int main(int argc, char** argv) {
  using namespace bitspike::detail;
  benchmark::Initialize(&argc, argv);
  const std::string option = "--threads=";
  if (argc == 2 && std::string(argv[1]).starts_with(option)) {
    bitspike::set_threads(std::stoi(argv[1] + option.size()));
  } else if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 1;
  }
  benchmark::AddCustomContext("threads", text(bitspike::threads()));
  for (const Backend* backend : cpu::backends()) {
    if (backend != &cpu::scalar_backend()) add_all(backend);
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
