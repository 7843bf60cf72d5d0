// sums (16 filters, 8 rows) += w * x, over two quads of bits or of bytes.

#define MMA(shape_and_types, sums, w, x0, x1)                                       \
  asm volatile("mma.sync.aligned." shape_and_types                                  \
               " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"             \
               : "+r"((sums)[0]), "+r"((sums)[1]), "+r"((sums)[2]), "+r"((sums)[3]) \
               : "r"((w)[0]), "r"((w)[1]), "r"((w)[2]), "r"((w)[3]), "r"(x0), "r"(x1))

#define MMA_BITS "m16n8k256.row.col.s32.b1.b1.s32.and.popc"
#define MMA_BYTES "m16n8k32.row.col.s32.s8.s8.s32"
