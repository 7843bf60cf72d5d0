// Starts sums (64 filters, 256 rows) += w * x, over two quads of bits or of bytes, on the four
// warps of a warpgroup. Both operands are in local memory.

#include "bitspike/gpu/parts/tensor_cores.cl"

// clang-format off
#define TEN_NAMES(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define SIXTY_NAMES TEN_NAMES() TEN_NAMES(1) TEN_NAMES(2) TEN_NAMES(3) TEN_NAMES(4) TEN_NAMES(5)
#define SUM_NAMES \
  SIXTY_NAMES TEN_NAMES(6) TEN_NAMES(7) TEN_NAMES(8) TEN_NAMES(9) TEN_NAMES(10) TEN_NAMES(11) \
  "%120,%121,%122,%123,%124,%125,%126,%127"
#define SUMS_4(s, i) "+r"(s[i]), "+r"(s[i + 1]), "+r"(s[i + 2]), "+r"(s[i + 3])
#define SUMS_16(s, i) SUMS_4(s, i), SUMS_4(s, i + 4), SUMS_4(s, i + 8), SUMS_4(s, i + 12)
#define SUMS_64(s, i) SUMS_16(s, i), SUMS_16(s, i + 16), SUMS_16(s, i + 32), SUMS_16(s, i + 48)
#define SUMS(s) SUMS_64(s, 0), SUMS_64(s, 64)

#define WGMMA(shape_and_types, sums, w, x) \
  asm volatile("wgmma.mma_async.sync.aligned." shape_and_types " {" SUM_NAMES "}, %128, %129, 1;" \
               : SUMS(sums) : "l"(w), "l"(x) : "memory")
#define WGMMA_BITS "m64n256k256.s32.b1.b1.and.popc"
#define WGMMA_BYTES "m64n256k32.s32.s8.s8"

#define WGMMA_BEGIN() asm volatile("wgmma.fence.sync.aligned;" : : : "memory")
// Ends a batch, and waits until at most `pending` batches are unfinished.
#define WGMMA_END(sums, pending) \
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned " #pending ";" \
               : SUMS(sums) : : "memory")
// clang-format on

// Lines of 8 quads with the 128-byte swizzle, from a 1024-byte boundary. Adding n skips n quads.
static inline ulong operand_at(uint address) {
  return (address & 0x3FFFF) >> 4 | (ulong)1 << 16 | (ulong)(1024 >> 4) << 32 | (ulong)1 << 62;
}
