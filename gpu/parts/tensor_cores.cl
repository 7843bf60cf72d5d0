// What the tiers on NVIDIA's tensor cores share.

#ifdef __CUDACC__
static inline uint shared_address(local const void* at) { return __cvta_generic_to_shared(at); }
#else
static inline uint shared_address(local const void* at) { return (uint)(size_t)at; }
#endif

#ifdef BITS_BY_XOR

// Turing copies through its registers.
#define COMMIT_COPIES()
#define AWAIT_COPIES(pending)

static inline void copy_quad(local uint4* to, global const uint4* from, bool real, bool reread) {
  *to = real ? *from : (uint4)0;
}

#else

#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" : : : "memory")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory")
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

#endif
