// What the two tiers on NVIDIA's tensor cores share.

static inline uint shared_address(local const void* at) { return (uint)(size_t)at; }

#define COPY_ASYNC(caching)                                             \
  asm volatile("cp.async." caching ".shared.global [%0], [%1], 16, %2;" \
               :                                                        \
               : "r"(shared_address(to)), "l"(from), "r"(real ? 16 : 0) \
               : "memory")

// Only starts the copy.
static inline void copy_quad(local uint4* to, global const uint4* from, bool real, bool reread) {
  if (reread) {
    COPY_ASYNC("ca");
  } else {
    COPY_ASYNC("cg");
  }
}

// The tensor cores' result for 16 filters of 8 rows, of which each thread of a warp holds four.
static inline void store_fragment(Product p, Tile tile, global int* slices, uint row, uint filter,
                                  const int* sums) {
  const uint lane = get_local_id(0) % 32;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    store_sum(p, tile, slices, row + lane % 4 * 2 + i % 2, filter + lane / 4 + i / 2 * 8, sums[i]);
  }
}
