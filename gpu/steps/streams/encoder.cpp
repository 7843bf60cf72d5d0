#include "bitspike/gpu/steps/streams/encoder.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr i64 max_stream_table_bytes = 8 << 20;

}  // namespace

Encoder::Encoder(Context& context, DeviceQueue& queue, const Source& source)
    : generator(generator_of(source)) {
  if (!source.shared()) return;
  std::vector<u32> planes(2 * source.words() * source.bits + 1);
  for (i64 cycle = 0; cycle < source.length; ++cycle) {
    for (int bit = 0; bit < source.bits; ++bit) {
      planes[cycle / 32 * source.bits + bit] |= (source.sequence[cycle] >> bit & 1) << cycle % 32;
    }
  }
  numbers = queue.upload(planes);

  const i64 blocks = 2 * source.words() * (source.top() + 1);
  if (4 * blocks > max_stream_table_bytes) return;
  const Buffer streams = queue.allocate(4 * blocks);
  queue.launch(context.function("tabulate_streams"), blocks, {streams, generator, numbers});
  generator.kind = from_streams;
  numbers = streams;
}

}  // namespace bitspike::detail::gpu
