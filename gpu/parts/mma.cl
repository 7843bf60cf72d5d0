// sums (16 by 8) += a * b on a warp's tensor cores, over two quads of bits or of bytes. Turing has
// only XOR and smaller shapes (BITS_BY_XOR), and Blackwell only bytes (BITS_AS_BYTES).

#define MMA(types, sums, a, b0, b1)                                                               \
  asm volatile("mma.sync.aligned." types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+r"((sums)[0]), "+r"((sums)[1]), "+r"((sums)[2]), "+r"((sums)[3])               \
               : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"(b0), "r"(b1))

// 8 by 8, over one quad.
#define SMALL_MMA(types, sums, a, b)                          \
  ("mma.sync.aligned." types " {%0,%1}, {%2}, {%3}, {%0,%1};" \
   : "+r"((sums)[0]), "+r"((sums)[1])                         \
   : "r"(a), "r"(b))
#define SMALL_XOR(sums, a, b) SMALL_MMA("m8n8k128.row.col.s32.b1.b1.s32.xor.popc", sums, a, b)

static inline __attribute__((always_inline)) void add_byte_products(int* sums, const uint* a,
                                                                    uint b0, uint b1) {
#ifdef BITS_BY_XOR
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm volatile SMALL_MMA("m8n8k16.row.col.s32.s8.s8.s32", sums + i % 2 * 2, a[i],
                           i < 2 ? b0 : b1);
  }
#else
  MMA("m16n8k32.row.col.s32.s8.s8.s32", sums, a, b0, b1);
#endif
}

// A product of bits is the sum of so many passes. They are the caller's outermost loop, so that
// each operand is widened once.
#ifdef BITS_AS_BYTES
#define BIT_PASSES 8
#else
#define BIT_PASSES 1
#endif

static inline __attribute__((always_inline)) void add_bit_products(int* sums, const uint* a,
                                                                   uint b0, uint b1, int pass) {
#if defined(BITS_AS_BYTES)
  const uint low = 0x01010101;
  const uint bytes[4] = {a[0] >> pass & low, a[1] >> pass & low, a[2] >> pass & low,
                         a[3] >> pass & low};
  add_byte_products(sums, bytes, b0 >> pass & low, b1 >> pass & low);
#elif defined(BITS_BY_XOR)
  // 2 |a AND b| = |a| + |b| - |a XOR b|. The first two are not volatile, so a tile shares them.
  int of_b[2] = {0, 0};
  asm SMALL_XOR(of_b, 0U, b0);
  asm SMALL_XOR(of_b, 0U, b1);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    int of_a[2] = {0, 0};
    asm SMALL_XOR(of_a, a[row], 0U);
    asm SMALL_XOR(of_a, a[row + 2], 0U);
    int less[2] = {-of_a[0] - of_b[0], -of_a[1] - of_b[1]};
    asm volatile SMALL_XOR(less, a[row], b0);
    asm volatile SMALL_XOR(less, a[row + 2], b1);
    sums[2 * row] -= less[0] >> 1;
    sums[2 * row + 1] -= less[1] >> 1;
  }
#else
  MMA("m16n8k256.row.col.s32.b1.b1.s32.and.popc", sums, a, b0, b1);
#endif
}
