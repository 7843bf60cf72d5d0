// What the two tiers on NVIDIA's tensor cores share.

#ifdef __CUDACC__
static inline uint shared_address(local const void* at) { return __cvta_generic_to_shared(at); }
#else
static inline uint shared_address(local const void* at) { return (uint)(size_t)at; }
#endif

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
