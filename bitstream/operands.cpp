#include "bitspike/bitstream/operands.hpp"

#include <algorithm>
#include <limits>

#include "bitspike/core/steps/broadcast.hpp"

namespace bitspike::detail {
namespace {

Device common_device(const std::vector<Streams>& operands) {
  const auto away = std::ranges::find_if(operands, [](const Streams& operand) {
    return operand.device().backend().memory_space() != nullptr;
  });
  return (away == operands.end() ? operands[0] : *away).device();
}

/// (rows, bytes) -> (rows, times, bytes). Doubling keeps the copies few, and each of them wide.
Buffer repeated(Queue& queue, Buffer buffer, i64 bytes, i64 times) {
  const i64 rows = buffer.bytes / bytes;
  for (i64 has = bytes; has < times * bytes; has *= 2) {
    const i64 gets = std::min(2 * has, times * bytes);
    Buffer wider = queue.allocate(rows * gets);
    queue.copy({buffer, 0, has}, {wider, 0, gets}, rows, has);
    queue.copy({buffer, 0, has}, {wider, has, gets}, rows, gets - has);
    buffer = std::move(wider);
  }
  return buffer;
}

Buffer broadcast(Queue& queue, const Streams& operand, const Shape& shape) {
  const Shape& own = operand.shape();
  Buffer buffer = packed(operand).buffer();
  i64 bytes = 8 * words_for(operand.length());
  for (std::size_t back = 1; back <= shape.size(); ++back) {
    const i64 extent = shape[shape.size() - back];
    if (back > own.size() || own[own.size() - back] != extent) {
      buffer = repeated(queue, buffer, bytes, extent);
    }
    bytes *= extent;
  }
  return buffer;
}

}  // namespace

Shape common_shape(const std::vector<Streams>& operands) {
  Shape shape;
  for (const Streams& operand : operands) {
    if (operand.length() != operands[0].length()) {
      fail("the streams must have one length, not ", operands[0].length(), " and ",
           operand.length());
    }
    shape = broadcast_shape(shape, operand.shape());
  }
  return shape;
}

Streams run_on_streams(const Step& step, std::vector<Streams> operands) {
  const Shape shape = common_shape(operands);
  const i64 length = operands[0].length();
  const Shape packed = with_trailing_axis(shape, words_for(length));
  if (element_count(packed) > std::numeric_limits<i32>::max()) {
    fail("streams of shape ", shape_text(shape), " and length ", length,
         " are past a circuit's limit of 2^31 - 1 words");
  }
  const Device device = common_device(operands);
  Batch batch{{}, element_count(shape)};
  if (batch.samples == 0) return {{{packed, "uint64", device, {}}}, length};

  const auto kernel = device.backend().prepare(step);
  const auto queue = device.backend().queue();
  for (Streams& operand : operands) {
    operand = operand.to(device);
    batch.operands.push_back(broadcast(*queue, operand, shape));
  }
  const Buffer words = kernel->run(*queue, batch);
  queue->finish();
  return {{{packed, "uint64", device, words}}, length};
}

}  // namespace bitspike::detail
