#include "bitspike/gpu/steps/streams/generate.hpp"

#include "bitspike/core/threads.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 max_line_table_bytes = 8 << 20;

/// (bits, line words), and one more word for the last window to touch.
std::vector<u64> bit_planes(const Source& source, i64 line_words) {
  std::vector<u64> planes(source.bits * line_words + 1);
  for (i64 at = 0; at < 64 * line_words; ++at) {
    if (at % 65'536 == 0) Heartbeat::checkpoint();
    const u64 number = source.sequence[at % source.sequence.size()];
    for (int bit = 0; bit < source.bits; ++bit) {
      planes[bit * line_words + at / 64] |= (number >> bit & 1) << at % 64;
    }
  }
  return planes;
}

}  // namespace

const Function& circuit_function(const Target& target, const char* name) {
  static const Recipe recipe{
      embedded_source({"generate.cl", "weight_maker.cl", "corrupt.cl", "combine_rails.cl",
                       "circuits.cl", "level_streams.cl"}),
      "-DUNIT=int"};
  return target.context.function(recipe, name);
}

Lines::Lines(const Target& target, DeviceQueue& queue, const Source& source, bool rotates)
    : generator(generator_of(source)),
      period(std::max<i64>(source.sequence.size(), 1)),
      line_words(words_for(period) + 1),
      reads(source.shared() ? source.bits : philox_reads) {
  if (!source.shared()) return;
  bits = queue.upload(bit_planes(source, line_words));
  const i64 words = (rotates ? source.bits : 1) * (source.top() + i64{1}) * line_words;
  if (8 * words > max_line_table_bytes) return;
  const Buffer streams = queue.allocate(8 * words);
  queue.launch(circuit_function(target, "tabulate_lines"), words,
               {bits, streams, as_uint(line_words), source.bits});
  bits = streams;
  generator.kind = from_streams;
  reads = 1;
}

std::unique_ptr<Kernel> prepare(const Target& target, const Generate& step) {
  DeviceQueue queue(target.context);
  const Source& source = step.source;
  const Buffer starts = upload_any(queue, step.starts);
  const Buffer rotations = upload_any(queue, step.rotations);
  const Lines lines(target, queue, source, step.rotations.size() > 0);
  const i64 period = lines.period, advance = source.shared() ? step.advance : 0;
  const i64 streams = step.streams;
  const i64 parts = ceil_div(source.words(), 4);
  return plain_kernel(
      target, step, circuit_function(target, "generate"), ceil_div(lines.reads, step.rails),
      [=, rails = step.rails, rails_first = flag(step.rails_first)](const Call& call) {
        const Cycle cycle{as_uint(period), as_uint(lines.line_words), as_uint(advance),
                          as_uint(call.batch.first_sample % period * advance % period)};
        call.launch(
            call.batch.samples * streams * parts,
            {call.in, call.out, lines.generator, lines.bits, cycle, starts, rotations,
             as_uint(streams), rails, rails_first, as_uint(parts), numbering_of(call.batch)});
      });
}

}  // namespace bitspike::detail::gpu
