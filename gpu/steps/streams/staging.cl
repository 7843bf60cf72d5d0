// What the kernels of a `GateConv` share. A *block* is 32 cycles.

#include "bitspike/gpu/parts/window.cl"
#include "bitspike/gpu/steps/streams/gate_conv.h"

static inline uint blocks_of(uint length) { return (length + 31) / 32; }

static inline uint stored_blocks(uint length) { return (length + 63) / 64 * 2; }

static inline uint cycles_of_block(uint length, uint block) {
  const uint left = sub_sat(length, 32 * block);
  return left >= 32 ? ~0U : (1U << left) - 1;
}

// The last block clears what its word has past it.
static inline void put_block(global uint* stream, uint block, uint length, uint bits) {
  stream[block] = bits;
  if (block + 1 == blocks_of(length) && block % 2 == 0) stream[block + 1] = 0;
}

// The 32-bit words of one result.
static inline uint results_of(uint output, uint length) {
  return output == gives_totals ? 1 : output == gives_cycles ? length : stored_blocks(length);
}

// A staged axis is the padded one, or else holds each output's input, tap after tap.
static inline int input_position(Axis axis, Axis staged, uint at) {
  if (staged.stride == axis.stride && staged.dilation == axis.dilation) return at - axis.pad_before;
  return at % axis.outputs * axis.stride + at / axis.outputs * axis.dilation - axis.pad_before;
}

// The `offset` of `step_counter_adder`, for an output pixel.
static inline int counter_offset(Convolution shape, uint row, CounterAdder adder, bool has_bias) {
  const Corner corner = corner_of(shape.rows, shape.columns, row);
  int summed = has_bias;
  FOR_EACH_TAP(shape, corner) summed += shape.channels / shape.groups;
  return adder.bipolar ? summed - adder.scale : 0;
}
