// Fixtures and seeded data that several test files use.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>

#include "bitspike/cpu/backends.hpp"
#include "bitspike/gpu/backends.hpp"

namespace bitspike::detail {

inline constexpr i64 awkward_lengths[] = {1, 63, 64, 65, 100, 1024};

/// Every instruction set of this processor, and every tier of every CUDA and OpenCL device.
inline std::vector<const Backend*> every_backend() {
  std::vector<const Backend*> all = cpu::backends();
  for (const gpu::Hardware& device : gpu::survey().devices) {
    for (const Backend* tier : gpu::tiers(device)) all.push_back(tier);
  }
  return all;
}

/// For the tests that take one device: the first, unless BITSPIKE_TEST_DEVICE names another.
inline const gpu::Hardware* tested_hardware() {
  const char* name = std::getenv("BITSPIKE_TEST_DEVICE");
  for (const gpu::Hardware& device : gpu::survey().devices) {
    if (name == nullptr || device.name == name) return &device;
  }
  return nullptr;
}

inline bool has_opencl() {
  return std::ranges::count(gpu::survey().devices, "opencl:0", &gpu::Hardware::name) > 0;
}

class BackendTest : public testing::TestWithParam<const Backend*> {
 protected:
  static const Backend& backend() { return *GetParam(); }
};

inline std::string backend_label(const testing::TestParamInfo<const Backend*>& info) {
  std::string label = info.param->name();
  std::replace(label.begin(), label.end(), ':', '_');
  return label;
}

#define ON_EVERY_BACKEND(suite) \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(every_backend()), backend_label)

/// The same numbers with every standard library, unlike its distributions.
class Random {
 public:
  explicit Random(u64 seed) : engine_(seed) {}

  i64 between(i64 low, i64 high) { return low + static_cast<i64>(engine_() % (high - low + 1)); }

  template <class T, class Draw>
  Tensor<T> tensor(const Shape& shape, Draw draw) {
    std::vector<T> values(element_count(shape));
    for (T& value : values) value = static_cast<T>(draw());
    return {shape, std::move(values)};
  }

  Tensor<i32> integers(const Shape& shape, i64 low, i64 high) {
    return tensor<i32>(shape, [&] { return between(low, high); });
  }

  Tensor<float> reals(const Shape& shape, float low = -1, float high = 1) {
    return tensor<float>(shape, [&] {
      return low + (high - low) * (static_cast<float>(between(0, 1 << 24)) * 0x1p-24F);
    });
  }

  /// The words of streams of that shape.
  Tensor<u64> words(const Shape& shape, i64 length) {
    i64 made = 0;
    return tensor<u64>(with_trailing_axis(shape, words_for(length)), [&] {
      return engine_() & (++made % words_for(length) == 0 ? tail_mask(length) : ~u64{0});
    });
  }

 private:
  std::mt19937_64 engine_;
};

template <class T>
testing::AssertionResult same_bits(const Tensor<T>& found, const Tensor<T>& expected) {
  if (found.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "shape " << shape_text(found.shape()) << ", not " << shape_text(expected.shape());
  }
  using Bytes = std::array<char, sizeof(T)>;
  for (i64 i = 0; i < found.size(); ++i) {
    if (std::bit_cast<Bytes>(found[i]) != std::bit_cast<Bytes>(expected[i])) {
      return testing::AssertionFailure() << +found[i] << ", not " << +expected[i] << ", at "
                                         << shape_text(position_of(i, found.shape()));
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace bitspike::detail
