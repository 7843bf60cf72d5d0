// The ceilings, whose operands never leave the registers or local memory, and the baseline.

#if defined(MMA)

kernel void ceiling(global const uint* bits, global int* out, uint rounds) {
  const uint w[4] = {bits[get_local_id(0)], bits[256 + get_local_id(0)], bits[512], bits[513]};
  int sums[64];
#pragma unroll
  for (int i = 0; i < 64; ++i) sums[i] = bits[i];
  for (uint round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 16; ++i) add_bit_products(sums + 4 * i, w, w[1], w[0], 0);
  }
  int total = 0;
#pragma unroll
  for (int i = 0; i < 64; ++i) total ^= sums[i];
  out[get_global_id(0)] = total;
}

#elif defined(WGMMA)

kernel __attribute__((reqd_work_group_size(256, 1, 1))) void ceiling(global const uint4* bits,
                                                                     global int* out, uint rounds) {
  SHARED uint4 lines[256 * 8] __attribute__((aligned(1024)));
  for (uint i = get_local_id(0); i < 256 * 8; i += 256) lines[i] = bits[i];
  asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong x = operand_at(shared_address(lines));
  int sums[128];
#pragma unroll
  for (int i = 0; i < 128; ++i) sums[i] = 0;
  for (uint round = 0; round < rounds; ++round) {
    WGMMA_BEGIN();
#pragma unroll
    for (int quad = 0; quad < 8; quad += 2) WGMMA(WGMMA_BITS, sums, x + 512 + quad, x + quad);
    WGMMA_END(sums, 1);
  }
  WGMMA_END(sums, 0);
  int total = 0;
#pragma unroll
  for (int i = 0; i < 128; ++i) total ^= sums[i];
  out[get_global_id(0)] = total;
}

#else

kernel void ceiling(global const uint* bits, global uint* out, uint rounds) {
  uint w[16], sums[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) sums[i] = w[i] = bits[256 * i + get_local_id(0)];
  for (uint round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] += popcount(sums[(i + 1) % 16] & w[i]);
  }
  uint total = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) total ^= sums[i];
  out[get_global_id(0)] = total;
}

// One work-group of 256 for each output, with a tree reduction.
kernel void baseline(global const ulong* x, global const ulong* w, global long* out, uint neurons,
                     uint words) {
  SHARED uint partial[256];
  const uint thread = get_local_id(0);
  x += get_group_id(0) / neurons * words;
  w += get_group_id(0) % neurons * words;
  uint count = 0;
  for (uint word = thread; word < words; word += 256) count += popcount(x[word] & w[word]);
  partial[thread] = count;
  for (uint width = 128; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread < width) partial[thread] += partial[thread + width];
  }
  if (thread == 0) out[get_group_id(0)] = partial[0];
}

#endif
