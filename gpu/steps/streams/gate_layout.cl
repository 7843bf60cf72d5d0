// Puts the operands of a `GateConv` in the order that its kernels read. A *place* is a product's
// position in its adder.

#include "bitspike/gpu/steps/streams/staging.cl"

// A deposit moves each bit up by the number of zeros of `mask` below its goal. Move k marks where
// bits arrive from 2^k places lower, and the longest move comes first.
static inline void write_moves(global uint* out, uint stride, uint mask) {
  uint zeros = ~mask << 1;
#pragma unroll
  for (uint k = 0; k < 5; ++k) {
    uint odd = zeros;
#pragma unroll
    for (uint reach = 1; reach < 32; reach *= 2) odd ^= odd << reach;
    const uint moved = odd & mask;
    out[k * stride] = moved;
    mask = (mask ^ moved) | moved >> (1U << k);
    zeros &= ~odd;
  }
}

// Makes (blocks, channels, rails, fields, pixels of the batch). A work-item takes `span` words of
// one rail, which for the conditional multiplier must be all of them.
kernel void stage_inputs(uint items, global const uint2* in, global uint* out, GateLayout p,
                         uint pixels, uint lanes, uint span) {
  const uint i = get_global_id(0);
  const uint words = stored_blocks(p.length) / 2, spans = (words + span - 1) / span;
  const uint planes = p.shape.channels * p.rails, plane = i / lanes % planes;
  const uint first = i / lanes / planes % spans * span;
  const uint pixel = i / lanes / planes / spans * lanes + i % lanes;
  if (i >= items || pixel >= pixels) return;
  const uint line = pixel / p.columns.size, sample = line / p.rows.size;
  const int y = input_position(p.shape.rows, p.rows, line % p.rows.size);
  const int x = input_position(p.shape.columns, p.columns, pixel % p.columns.size);
  const bool real = contains(p.shape.rows, y) && contains(p.shape.columns, x);
  const uint from = (sample * p.shape.rows.size + y) * p.shape.columns.size + x;
  in += (from * (planes >> p.complemented) + (plane >> p.complemented)) * words;
  const uint inverted = 0U - (plane & p.complemented);
  const uint stride = (p.conditional ? deposit_fields : 1) * pixels;

  uint ones = 0;
  for (uint word = first; word < min(first + span, words); ++word) {
    const uint2 both = real ? in[word] ^ inverted : (uint2)0;
    for (uint block = 2 * word; block < min(2 * word + 2, blocks_of(p.length)); ++block) {
      const uint bits = (block % 2 ? both.y : both.x) & cycles_of_block(p.length, block);
      global uint* fields = out + ((block * planes + plane) * stride + pixel);
      fields[0] = bits;
      if (!p.conditional) continue;
      fields[field_ones_before * pixels] = ones;
      write_moves(fields + field_moves * pixels, pixels, bits);
      ones += popcount(bits);
    }
  }
}

// Makes (tiles, blocks, places, rails, 8 filters), where each group of filters has tiles of its
// own. The conditional multiplier looks blocks up, and reads one past the last, so it gets (tiles,
// places, rails, blocks + 1, 8 filters).
kernel void stage_weights(uint items, global const uint* in, global uint* out, GateLayout p) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint channel_rails = p.shape.channels / p.shape.groups * p.rails;
  const uint streams = p.shape.rows.taps * p.shape.columns.taps * channel_rails;
  const uint blocks = blocks_of(p.length) + p.conditional;
  const uint block = p.conditional ? i / 8 % blocks : i / 8 / streams % blocks;
  const uint stream = p.conditional ? i / 8 / blocks % streams : i / 8 % streams;
  const uint filters = p.shape.filters / p.shape.groups, tiles = (filters + 7) / 8;
  const uint tile = i / 8 / blocks / streams, filter = tile % tiles * 8 + i % 8;
  const uint by_columns = stream / channel_rails;
  const uint tap =
      by_columns % p.shape.rows.taps * p.shape.columns.taps + by_columns / p.shape.rows.taps;
  const uint from =
      (tile / tiles * filters + filter) * streams + tap * channel_rails + stream % channel_rails;
  const bool real = filter < filters && block < blocks_of(p.length);
  out[i] = real ? in[from * stored_blocks(p.length) + block] : 0;
}

kernel void ones_of_streams(uint items, global const ulong* in, global uint* out, uint words) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  uint ones = 0;
  for (uint word = 0; word < words; ++word) ones += popcount(in[i * words + word]);
  out[i] = ones;
}

// Makes the runs of product.hpp, each of `streams` rails and then zeros. With `ones`, each rail
// becomes a thermometer code.
kernel void rails_as_runs(uint items, global const uint* in, global const uint* ones,
                          global uint* out, uint length, uint streams, uint complemented) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint blocks = blocks_of(length), run_blocks = (streams * blocks + 3) / 4 * 4;
  const uint stream = i % run_blocks / blocks, block = i % run_blocks % blocks;
  const uint from = i / run_blocks * (streams >> complemented) + (stream >> complemented);
  const uint inverted = stream & complemented;
  if (stream >= streams) {
    out[i] = 0;
  } else if (ones) {
    out[i] = cycles_of_block(inverted ? length - ones[from] : ones[from], block);
  } else {
    const uint bits = in[from * stored_blocks(length) + block];
    out[i] = inverted ? ~bits & cycles_of_block(length, block) : bits;
  }
}

// A block of one input or weight on a rail from 1 on, or with `rail` 0 the cycles that have no one.
static inline uint block_of_rail(global const uint* in, uint stream, uint rail, uint rails,
                                 uint complemented, uint length, uint block) {
  in += (size_t)stream * (rails >> complemented) * stored_blocks(length) + block;
  const uint first = in[0];
  const uint second = rails == 1 ? 0 : complemented ? ~first : in[stored_blocks(length)];
  return rail == 0 ? ~(first | second) : rail == 1 ? first : second;
}

// Makes the runs of an approximate counter. Of each four channels, a stream stands for one pair
// and a rail of each of its two products, or none. With `chooses`, it has the cycles in which just
// those rails have ones, and otherwise what the pair's gate then gives. Each has so
// many `blocks`.
kernel void pairs_as_runs(uint items, global const uint* in, global uint* out, uint length,
                          uint blocks, uint channels, uint rails, uint complemented, uint chooses) {
  const uint i = get_global_id(0);
  if (i >= items) return;
  const uint of_four = rails == 1 ? 4 : 12;
  const uint run_blocks = channels / 4 * of_four * blocks;
  const uint stream = i % run_blocks / blocks, block = i % run_blocks % blocks;
  const uint own = stream % of_four, anded = own < rails * rails;
  const uint both = anded ? own : own - rails * rails + 1, kinds = anded ? rails : rails + 1;
  const uint left = both % kinds + anded, right = both / kinds + anded;
  const uint channel = i / run_blocks * channels + stream / of_four * 4 + (anded ? 0 : 2);
  const uint a = block_of_rail(in, channel, left, rails, complemented, length, block);
  const uint b = block_of_rail(in, channel + 1, right, rails, complemented, length, block);
  out[i] = (chooses || anded ? a & b : (left ? a : 0) | (right ? b : 0)) &
           cycles_of_block(length, block);
}
