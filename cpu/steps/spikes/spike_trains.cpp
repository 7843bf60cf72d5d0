// The steps that make rows of spikes or bits: from reals, from streams and from levels.

#include "bitspike/cpu/steps.hpp"
#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// So many streams are worked on together, for 32 cycles.
constexpr i64 piece_neurons = 256;

/// A step in which each element of a sequence is a stream. The task is given one sequence and a
/// piece of its elements, for all steps.
class StreamKernel final : public Kernel {
 public:
  using Task = std::function<void(const Batch& batch, i64 sequence, Range streams, char* rows)>;

  StreamKernel(const Step& step, i64 streams, double stream_seconds, Task task)
      : bytes_(output_bytes(step)),
        streams_(streams),
        seconds_(stream_seconds),
        task_(std::move(task)) {}

  Buffer run(Queue& /*queue*/, const Batch& batch) const override {
    Buffer result = allocate_host(batch.samples * bytes_);
    const i64 pieces = ceil_div(streams_, piece_neurons);
    const auto run_pieces = [&](Range tasks) {
      for (i64 task = tasks.first; task < tasks.end(); ++task) {
        const i64 sequence = task / pieces, first = task % pieces * piece_neurons;
        task_(batch, sequence, {first, std::min(piece_neurons, streams_ - first)},
              elements<char>(result) + sequence * batch.steps * bytes_);
      }
    };
    parallel_ranges(batch.sequences() * pieces,
                    seconds_ * static_cast<double>(batch.steps * std::min(piece_neurons, streams_)),
                    std::cref(run_pieces));
    return result;
  }

  Cost cost() const override {
    return {.sample_seconds = static_cast<double>(streams_) * seconds_};
  }

 private:
  i64 bytes_, streams_;
  double seconds_;
  Task task_;
};

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& isa, const PackSpikes& step) {
  const i64 words = words_for(step.elements);
  const auto task = [=, &isa](const Batch& batch, Range range, const Buffer& result) {
    by_periods(range, words, [&](i64 row, Range within) {
      const i64 first = 64 * within.first;
      isa.spikes.pack(operand<float>(batch) + row * step.elements + first, Number::real,
                      std::min(64 * within.count, step.elements - first),
                      elements<u64>(result) + row * words + within.first);
    });
  };
  return std::make_unique<UnitKernel>(step, words, 32 * element_seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const SpikeTrains& step) {
  const bool packed = step.form == SpikeForm::packed;
  const i64 row_bytes = output_bytes(step);
  const auto task = [=, &isa](const Batch& batch, i64 sequence, Range streams, char* rows) {
    const i64 words = batch.operands[0].bytes / batch.sequences() / step.elements / 8;
    const u64* trains = operand<u64>(batch) + (sequence * step.elements + streams.first) * words;
    char* out = rows + (packed ? streams.first / 8 : 4 * streams.first);
    alignas(64) u32 cycles[piece_neurons] = {};
    for (i64 row = 0; row < batch.steps; ++row, out += row_bytes) {
      const i64 cycle = batch.steps_done + row;
      for (i64 i = 0; (row == 0 || cycle % 32 == 0) && i < streams.count; ++i) {
        cycles[i] = trains[i * words + cycle / 64] >> (cycle & 32);
      }
      isa.spikes.pick(cycles, static_cast<int>(cycle % 32), streams.count, step.form, out);
    }
  };
  return std::make_unique<StreamKernel>(step, step.elements, element_seconds / (packed ? 2 : 1),
                                        task);
}

std::unique_ptr<Kernel> drive(const Isa& isa, const StreamBits& step) {
  const i64 size = step.pixels * step.channels;
  const bool shared = step.source.shared();
  std::vector<u32> numbers(shared ? 0 : size);
  for (i64 i = 0; i < std::ssize(numbers); ++i) {
    numbers[i] = i % step.channels * step.pixels + i / step.channels;
  }
  const auto task = [=, &isa](const Batch& batch, i64 sequence, Range streams, char* rows) {
    const Source& source = step.source;
    const i32* levels =
        operand<i32>(batch) + sequence * (step.constant ? 1 : batch.steps) * size + streams.first;
    i32* out = reinterpret_cast<i32*>(rows) + streams.first;
    alignas(64) u32 planes[max_generator_bits * piece_neurons];
    for (i64 row = 0; row < batch.steps; ++row, out += size, levels += step.constant ? 0 : size) {
      const i64 time = batch.first_step + row, cycle = time % source.length;
      if (shared) {
        isa.spikes.compare_shared(levels, streams.count, source.sequence[cycle], out);
        continue;
      }
      if (row == 0 || cycle % 32 == 0) {
        isa.spikes.draw(
            source.philox_stream(0, batch.first_sample + sequence, time / source.length),
            &numbers[streams.first], streams.count, cycle / 32, source.bits, planes);
      }
      isa.spikes.compare_drawn(levels, streams.count, planes, source.bits,
                               static_cast<int>(cycle % 32), out);
    }
  };
  return std::make_unique<StreamKernel>(step, size, (shared ? 1 : 8) * element_seconds, task);
}

}  // namespace bitspike::detail::cpu
