// The steps that make rows of spikes or bits: from reals, from streams and from levels.

#include "bitspike/cpu/unit_kernel.hpp"

namespace bitspike::detail::cpu {
namespace {

/// So many streams are worked on together, for 32 cycles.
constexpr i64 piece_neurons = 256;

/// A step in which each element of a sequence is a stream. The task is given one sequence and a
/// piece of its elements, for all steps.
template <class Task>
std::unique_ptr<Kernel> stream_kernel(const Step& step, i64 streams, double stream_seconds,
                                      Task task) {
  const i64 bytes = output_bytes(step), pieces = ceil_div(streams, piece_neurons);
  const Cost cost{.sample_seconds = static_cast<double>(streams) * stream_seconds};
  const std::optional<Rails> rails = made_rails(step);
  return as_kernel(cost, [=](Queue& /*queue*/, const Batch& batch) {
    const i64 sequence_bytes = rails ? rails->bytes(1, batch.steps) : batch.steps * bytes;
    Buffer result = allocate_host(batch.sequences() * sequence_bytes);
    const auto run_pieces = [&](Range some) {
      for (i64 at = some.first; at < some.end(); ++at) {
        const i64 sequence = at / pieces, first = at % pieces * piece_neurons;
        task(batch, sequence, {first, std::min(piece_neurons, streams - first)},
             elements<char>(result) + sequence * sequence_bytes);
      }
    };
    parallel_ranges(
        batch.sequences() * pieces,
        stream_seconds * static_cast<double>(batch.steps * std::min(piece_neurons, streams)),
        std::cref(run_pieces));
    return result;
  });
}

/// Some levels of one step go to the rails of its sequence. The steps come in order.
void put_on_rails(const Rails& rails, const i32* levels, i64 step, Range streams, char* sequence) {
  u32* words = reinterpret_cast<u32*>(sequence) + step / 32 * rails.block_words() + streams.first;
  const u32 bit = 1U << step % 32;
  for (int rail = 0; rail < rails.count; ++rail, words += rails.elements) {
    const i32 wanted = rail == 0 ? 1 : -1;
    if (bit == 1) std::fill_n(words, streams.count, 0);
    for (i64 i = 0; i < streams.count; ++i) words[i] |= levels[i] == wanted ? bit : 0;
  }
}

}  // namespace

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const PackRails& step) {
  const Rails rails = step.rails;
  const auto task = [=](const Batch& batch, i64 sequence, Range streams, char* words) {
    const i32* levels = operand<i32>(batch) + sequence * batch.steps * rails.elements;
    for (i64 row = 0; row < batch.steps; ++row, levels += rails.elements) {
      put_on_rails(rails, levels + streams.first, row, streams, words);
    }
  };
  return stream_kernel(step, rails.elements, element_seconds, task);
}

std::unique_ptr<Kernel> drive(const Isa& /*isa*/, const UnpackRails& step) {
  const Rails rails = step.rails;
  const auto task = [=](const Batch& batch, i64 sequence, Range streams, char* rows) {
    const u32* words = operand<u32>(batch) + rails.bytes(sequence, batch.steps) / 4 + streams.first;
    i32* out = reinterpret_cast<i32*>(rows) + streams.first;
    for (i64 row = 0; row < batch.steps; ++row, out += rails.elements) {
      const u32* ones = words + row / 32 * rails.block_words();
      const int bit = static_cast<int>(row % 32);
      for (i64 i = 0; i < streams.count; ++i) out[i] = static_cast<i32>(ones[i] >> bit & 1);
      if (rails.count == 1) continue;
      const u32* minus_ones = ones + rails.elements;
      for (i64 i = 0; i < streams.count; ++i) out[i] -= static_cast<i32>(minus_ones[i] >> bit & 1);
    }
  };
  return stream_kernel(step, rails.elements, element_seconds, task);
}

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
  return stream_kernel(step, step.elements, element_seconds / (packed ? 2 : 1), task);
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
    alignas(64) u32 planes[max_generator_bits * piece_neurons];
    alignas(64) i32 unpacked[piece_neurons];
    for (i64 row = 0; row < batch.steps; ++row, levels += step.constant ? 0 : size) {
      const i64 time = batch.first_step + row, cycle = time % source.length;
      i32* out = step.rails ? unpacked : reinterpret_cast<i32*>(rows) + row * size + streams.first;
      if (shared) {
        isa.spikes.compare_shared(levels, streams.count, source.sequence[cycle], out);
      } else {
        if (row == 0 || cycle % 32 == 0) {
          isa.spikes.draw(
              source.philox_stream(0, batch.first_sample + sequence, time / source.length),
              &numbers[streams.first], streams.count, cycle / 32, source.bits, planes);
        }
        isa.spikes.compare_drawn(levels, streams.count, planes, source.bits,
                                 static_cast<int>(cycle % 32), out);
      }
      if (step.rails) put_on_rails(*step.rails, out, row, streams, rows);
    }
  };
  return stream_kernel(step, size, (shared ? 1 : 8) * element_seconds, task);
}

}  // namespace bitspike::detail::cpu
