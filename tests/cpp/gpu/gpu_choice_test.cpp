// Which of several GPUs is taken, on a mock driver.

#include <cstring>

#include "bitspike/gpu/driver/hardware.hpp"
#include "bitspike/gpu/driver/opencl/api.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

using namespace opencl;

struct MockDevice {
  std::string name;
  cl_uint vendor, units, megahertz;
  std::optional<cl_bool> shares_memory;
  cl_device_type type = CL_DEVICE_TYPE_GPU;
};

class MockDriver : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_opencl()) GTEST_SKIP() << listed(survey().problems);
  }

  static std::string choice_among(std::vector<MockDevice> devices) {
    devices_ = std::move(devices);
    const Api real = cl();
    cl().GetPlatformIDs = [](cl_uint, cl_platform_id*, cl_uint* count) -> cl_int {
      if (count != nullptr) *count = 1;
      return CL_SUCCESS;
    };
    cl().GetDeviceIDs = list;
    cl().GetDeviceInfo = describe;
    const std::vector<Hardware> all = find_opencl_hardware();
    cl() = real;
    return gpus_by_speed(all).at(0).model;
  }

 private:
  static cl_int list(cl_platform_id /*platform*/, cl_device_type /*type*/, cl_uint room,
                     cl_device_id* ids, cl_uint* count) {
    if (count != nullptr) *count = static_cast<cl_uint>(devices_.size());
    for (cl_uint i = 0; i < room; ++i) ids[i] = reinterpret_cast<cl_device_id>(&devices_[i]);
    return CL_SUCCESS;
  }

  static cl_int describe(cl_device_id id, cl_device_info what, std::size_t room, void* answer,
                         std::size_t* size) {
    const auto& device = *reinterpret_cast<const MockDevice*>(id);
    if (size != nullptr) *size = device.name.size();
    if (answer == nullptr) return CL_SUCCESS;
    std::memset(answer, 0, room);
    const auto give = [&](const void* value) { std::memcpy(answer, value, room); };
    if (what == CL_DEVICE_NAME) give(device.name.data());
    if (what == CL_DEVICE_TYPE) give(&device.type);
    if (what == CL_DEVICE_VENDOR_ID) give(&device.vendor);
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS) give(&device.units);
    if (what == CL_DEVICE_MAX_CLOCK_FREQUENCY) give(&device.megahertz);
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY) {
      if (!device.shares_memory) return CL_INVALID_VALUE;
      give(&*device.shares_memory);
    }
    return CL_SUCCESS;
  }

  static inline std::vector<MockDevice> devices_;
};

TEST_F(MockDriver, TheFasterGpuIsTakenInEitherOrder) {
  const MockDevice intel{"integrated, with many narrow units", 0x8086, 96, 1300, CL_TRUE};
  const MockDevice amd{"integrated, with a fast clock", 0x1002, 12, 2700, CL_TRUE};
  const MockDevice large{"large card", 0x10de, 82, 1695, CL_FALSE};
  const MockDevice small{"small card", 0x10de, 14, 1665, CL_FALSE};
  const MockDevice display{"card for a display", 0x10de, 1, 954, CL_FALSE};
  const MockDevice terse{"card that says little", 0x1002, 60, 0, std::nullopt};
  const MockDevice cpu{"processor", 0x1002, 256, 3700, CL_TRUE, CL_DEVICE_TYPE_CPU};
  for (const auto& [slower, faster] : {std::pair{intel, large},
                                       {intel, small},
                                       {amd, small},
                                       {small, large},
                                       {display, amd},
                                       {intel, terse},
                                       {cpu, intel}}) {
    EXPECT_EQ(choice_among({slower, faster}), faster.name);
    EXPECT_EQ(choice_among({faster, slower}), faster.name);
  }
  MockDevice twin = large;
  twin.name = "second large card";
  EXPECT_EQ(choice_among({intel, large, twin}), large.name);
}

TEST(Choice, CudaIsTakenForACardThatBothDriversHave) {
  Hardware by_opencl{};
  by_opencl.is_gpu = true;
  by_opencl.speed = 1000;
  Hardware by_cuda = by_opencl;
  by_cuda.cuda_ordinal = 0;
  by_cuda.speed = 999;
  EXPECT_TRUE(gpus_by_speed({by_opencl, by_cuda}).at(0).cuda_ordinal);
  by_cuda.speed = 500;
  EXPECT_FALSE(gpus_by_speed({by_cuda, by_opencl}).at(0).cuda_ordinal);
}

}  // namespace
}  // namespace bitspike::detail::gpu
