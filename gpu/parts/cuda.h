// The OpenCL C that the kernels use, defined in CUDA C++. It comes before every program, within a
// namespace whose names hide CUDA's own. What no definition can bridge is in core/rules/prelude.h.

#define __OPENCL_VERSION__ 120
// CUDA's own definition has the word `global` in it.
#undef __global__
#define kernel extern "C" __attribute__((__global__))
// NVRTC 12.9 and 13.0 may inline a large function late, and then look in local memory for a struct
// that it got from a kernel's arguments.
#define inline __forceinline__
#define global
#define local
#define restrict __restrict__
#if MAX_REGISTERS > 0
#define reqd_work_group_size(x, y, z) launch_bounds(x, 65536 / (x) / MAX_REGISTERS)
#else
#define reqd_work_group_size(x, y, z) launch_bounds(x)
#endif

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define LONG_MIN (-9223372036854775807L - 1)
#define INFINITY as_float(0x7F800000)
#define BUILT_IN __device__ __forceinline__

static_assert((char)-1 < 0, "the kernels need a signed char, which an Arm host does not have");
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

BUILT_IN uint get_local_id(int) { return threadIdx.x; }
BUILT_IN uint get_local_size(int) { return blockDim.x; }
BUILT_IN uint get_group_id(int) { return blockIdx.x; }
BUILT_IN uint get_num_groups(int) { return gridDim.x; }
BUILT_IN uint get_global_id(int) { return blockIdx.x * blockDim.x + threadIdx.x; }
BUILT_IN void barrier(int) { __syncthreads(); }

BUILT_IN uint atomic_add(uint* at, uint value) { return atomicAdd(at, value); }
BUILT_IN uint atomic_inc(uint* at) { return atomicAdd(at, 1U); }
BUILT_IN uint atomic_or(uint* at, uint value) { return atomicOr(at, value); }

// Vectors

template <class T>
struct Plainly {
  typedef T Type;
};

template <class T, int size>
struct alignas(sizeof(T) * size < 16 ? sizeof(T) * size : 16) Vector {
  typedef Vector<T, size / 2> Half;
  Half lo, hi;

  Vector() = default;
  BUILT_IN Vector(T all) : lo(all), hi(all) {}
  BUILT_IN Vector(Half low, Half high) : lo(low), hi(high) {}
  BUILT_IN Vector(T a, T b, T c, T d, T e, T f, T g, T h) : lo(a, b, c, d), hi(e, f, g, h) {}
  BUILT_IN T& at(int i) { return i < size / 2 ? lo.at(i) : hi.at(i - size / 2); }
};

template <class T>
struct alignas(sizeof(T) * 2) Vector<T, 2> {
  T x, y;

  Vector() = default;
  BUILT_IN Vector(T all) : x(all), y(all) {}
  BUILT_IN Vector(T a, T b) : x(a), y(b) {}
  BUILT_IN T& at(int i) { return i == 0 ? x : y; }
};

template <class T>
struct alignas(sizeof(T) * 4 < 16 ? sizeof(T) * 4 : 16) Vector<T, 4> {
  T x, y, z, w;

  Vector() = default;
  BUILT_IN Vector(T all) : x(all), y(all), z(all), w(all) {}
  BUILT_IN Vector(T a, T b, T c, T d) : x(a), y(b), z(c), w(d) {}
  BUILT_IN T& at(int i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

#define OF_VECTORS             \
  template <class T, int size> \
  BUILT_IN
#define ANY_VECTOR Vector<T, size>
#define ITS_ELEMENT typename Plainly<T>::Type
// Returns a vector of `Element` whose element i is `value`.
#define BY_ELEMENT(Element, value)                                       \
  Vector<Element, size> result;                                          \
  _Pragma("unroll") for (int i = 0; i < size; ++i) result.at(i) = value; \
  return result

#define OF_TWO(name, Element, value)                                   \
  OF_VECTORS Vector<Element, size> name(ANY_VECTOR a, ANY_VECTOR b) {  \
    BY_ELEMENT(Element, value);                                        \
  }                                                                    \
  OF_VECTORS Vector<Element, size> name(ANY_VECTOR a, ITS_ELEMENT b) { \
    return name(a, ANY_VECTOR(b));                                     \
  }                                                                    \
  OF_VECTORS Vector<Element, size> name(ITS_ELEMENT a, ANY_VECTOR b) { \
    return name(ANY_VECTOR(a), b);                                     \
  }

#define ARITHMETIC(op)                                   \
  OF_TWO(operator op, T, a.at(i) op b.at(i))             \
  template <class T, int size, class Other>              \
  BUILT_IN void operator op##=(ANY_VECTOR& a, Other b) { \
    a = a op b;                                          \
  }
ARITHMETIC(+)
ARITHMETIC(-)
ARITHMETIC(*)
ARITHMETIC(/)
ARITHMETIC(&)
ARITHMETIC(|)
ARITHMETIC(^)
ARITHMETIC(<<)
ARITHMETIC(>>)

// True is -1 in a vector.
#define COMPARISON(op) OF_TWO(operator op, int, -(a.at(i) op b.at(i)))
COMPARISON(==)
COMPARISON(!=)
COMPARISON(<)
COMPARISON(>)

OF_VECTORS ANY_VECTOR operator-(ANY_VECTOR a) { BY_ELEMENT(T, -a.at(i)); }
OF_VECTORS ANY_VECTOR operator~(ANY_VECTOR a) { BY_ELEMENT(T, ~a.at(i)); }

template <class To, class From>
BUILT_IN To reinterpreted(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

#define REINTERPRETATION(Type)              \
  template <class From>                     \
  BUILT_IN Type as_##Type(From from) {      \
    return reinterpreted<Type, From>(from); \
  }

#define VECTOR_TYPE(Element, Type, count) \
  typedef Vector<Element, count> Type;    \
  REINTERPRETATION(Type)                  \
  OF_VECTORS Type convert_##Type(ANY_VECTOR a) { BY_ELEMENT(Element, (Element)a.at(i)); }

#define VECTOR_TYPES(Element)         \
  VECTOR_TYPE(Element, Element##2, 2) \
  VECTOR_TYPE(Element, Element##4, 4) \
  VECTOR_TYPE(Element, Element##8, 8)
VECTOR_TYPES(char)
VECTOR_TYPES(uchar)
VECTOR_TYPES(short)
VECTOR_TYPES(ushort)
VECTOR_TYPES(int)
VECTOR_TYPES(uint)
VECTOR_TYPES(long)
VECTOR_TYPES(ulong)
VECTOR_TYPES(float)
REINTERPRETATION(int)
REINTERPRETATION(uint)
REINTERPRETATION(float)
REINTERPRETATION(long)
REINTERPRETATION(ulong)
REINTERPRETATION(double)

#define LOAD_AND_STORE(size)                                                                \
  template <class T>                                                                        \
  BUILT_IN Vector<T, size> vload##size(uint index, const T* from) {                         \
    Vector<T, size> result;                                                                 \
    _Pragma("unroll") for (int i = 0; i < size; ++i) result.at(i) = from[size * index + i]; \
    return result;                                                                          \
  }                                                                                         \
  template <class T>                                                                        \
  BUILT_IN void vstore##size(Vector<T, size> values, uint index, T* to) {                   \
    _Pragma("unroll") for (int i = 0; i < size; ++i) to[size * index + i] = values.at(i);   \
  }
LOAD_AND_STORE(4)
LOAD_AND_STORE(8)

// Functions

#define OF_SCALARS(T)                                \
  BUILT_IN T min(T a, T b) { return b < a ? b : a; } \
  BUILT_IN T max(T a, T b) { return a < b ? b : a; } \
  BUILT_IN T clamp(T x, T low, T high) { return min(max(x, low), high); }
OF_SCALARS(int)
OF_SCALARS(uint)
OF_SCALARS(long)
OF_SCALARS(ulong)
OF_SCALARS(float)
OF_SCALARS(double)

BUILT_IN uint abs(int x) { return x < 0 ? 0U - x : x; }
BUILT_IN uint sub_sat(uint a, uint b) { return a > b ? a - b : 0; }
BUILT_IN int mul_hi(int a, int b) { return __mulhi(a, b); }
BUILT_IN uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
BUILT_IN ulong upsample(uint high, uint low) { return (ulong)high << 32 | low; }
BUILT_IN long upsample(int high, uint low) { return upsample((uint)high, low); }
BUILT_IN int popcount(int x) { return __popc(x); }
BUILT_IN uint popcount(uint x) { return __popc(x); }
BUILT_IN ulong popcount(ulong x) { return __popcll(x); }
BUILT_IN float fma(float a, float b, float c) { return __fmaf_rn(a, b, c); }
BUILT_IN float sqrt(float x) { return __fsqrt_rn(x); }
BUILT_IN float rint(float x) { return rintf(x); }
BUILT_IN double rint(double x) { return ::rint(x); }

template <class T>
BUILT_IN T bitselect(T a, T b, T takes_b) {
  return (a & ~takes_b) | (b & takes_b);
}

// By name, since NVRTC takes minutes to unroll the operators' loops for the gates of a `Tree`.
template <class T>
BUILT_IN Vector<T, 4> bitselect(Vector<T, 4> a, Vector<T, 4> b, Vector<T, 4> takes_b) {
  return {bitselect(a.x, b.x, takes_b.x), bitselect(a.y, b.y, takes_b.y),
          bitselect(a.z, b.z, takes_b.z), bitselect(a.w, b.w, takes_b.w)};
}

template <class T>
BUILT_IN Vector<T, 8> bitselect(Vector<T, 8> a, Vector<T, 8> b, Vector<T, 8> takes_b) {
  return {bitselect(a.lo, b.lo, takes_b.lo), bitselect(a.hi, b.hi, takes_b.hi)};
}

OF_TWO(min, T, min(a.at(i), b.at(i)))
OF_TWO(max, T, max(a.at(i), b.at(i)))
OF_TWO(upsample, ulong, upsample(a.at(i), b.at(i)))
OF_VECTORS Vector<uint, size> abs(ANY_VECTOR a) { BY_ELEMENT(uint, abs(a.at(i))); }
OF_VECTORS ANY_VECTOR popcount(ANY_VECTOR a) { BY_ELEMENT(T, popcount(a.at(i))); }
OF_VECTORS ANY_VECTOR fma(ANY_VECTOR a, ANY_VECTOR b, ANY_VECTOR c) {
  BY_ELEMENT(T, fma(a.at(i), b.at(i), c.at(i)));
}
