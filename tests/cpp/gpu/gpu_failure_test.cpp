// A driver that fails at any one of its calls gives an error, and later runs the right result.

#include "bitspike/engine/simulator.hpp"
#include "bitspike/gpu/driver/opencl/api.hpp"
#include "bitspike/layers/dense.hpp"
#include "bitspike/layers/lif.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

using namespace opencl;

/// While it lives, one function of the driver works so many times and then fails.
template <auto function>
class Failing {
 public:
  Failing(int successes, cl_int status) {
    left_ = successes;
    status_ = status;
    real_ = std::exchange(cl().*function, call);
  }
  ~Failing() { cl().*function = real_; }

  bool has_failed() const { return left_ < 0; }

 private:
  using Function = std::remove_reference_t<decltype(cl().*function)>;

  template <class Answer, class... Arguments>
  static Answer call(Arguments... arguments) {
    if (left_-- > 0) return real_(arguments...);
    if constexpr (std::is_pointer_v<Answer>) {
      *std::get<sizeof...(Arguments) - 1>(std::tie(arguments...)) = status_;
      return nullptr;
    } else {
      return status_;
    }
  }

  static inline std::atomic<int> left_;
  static inline cl_int status_;
  static inline Function real_;
};

class FailingDriver : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_opencl()) GTEST_SKIP() << listed(survey().problems);
  }

  Simulator simulator_on(const std::string& device) const {
    return {network, Fixed{6}, {.calibration = inputs, .device = device}};
  }

  /// Lets `function` work for ever longer, until `work` gets through. Returns how often it did not.
  template <auto function>
  int failures_of(const std::function<Tensor<float>()>& work, cl_int status, const char* words) {
    for (int successes = 0;; ++successes) {
      const Failing<function> failing(successes, status);
      try {
        EXPECT_TRUE(same_bits(work(), expected));
        EXPECT_FALSE(failing.has_failed());
        return successes;
      } catch (const DeviceError& error) {
        EXPECT_PRED_FORMAT2(testing::IsSubstring, words, error.what());
        if (!failing.has_failed()) return 0;
      }
    }
  }

  /// Programs and memory are kept for as long as a process lives, so this starts a new one.
  static void in_a_new_process(const std::function<void()>& test) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto child = [&] {
      test();
      const testing::TestResult& result =
          *testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
      _exit(result.Failed() ? 1 : 0);
    };
    EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  }

  Random random{5};
  Network network{{DenseLayer(random.reals({7, 5})), LifLayer({.decay = 0.5})}, {5}};
  Tensor<float> inputs = random.reals({3, 4, 5}, 0, 2);
  Tensor<float> expected = simulator_on("cpu:scalar").run(inputs).outputs;
};

TEST_F(FailingDriver, ADeviceWithoutMemoryIsNotGivenUp) {
  in_a_new_process([&] {
    const auto open_and_run = [&] { return simulator_on("opencl:0").run(inputs).outputs; };
    EXPECT_GT(failures_of<&Api::CreateBuffer>(open_and_run, CL_MEM_OBJECT_ALLOCATION_FAILURE,
                                              "free some memory"),
              1);
  });
}

TEST_F(FailingDriver, AProgramThatDidNotBuildIsTriedAgain) {
  in_a_new_process([&] {
    backend("opencl:0");
    const auto build_and_run = [&] { return simulator_on("opencl:0").run(inputs).outputs; };
    EXPECT_GT(failures_of<&Api::BuildProgram>(build_and_run, CL_COMPILER_NOT_AVAILABLE,
                                              "build a program: CL_COMPILER_NOT_AVAILABLE"),
              0);
  });
}

TEST_F(FailingDriver, ASimulatorAndItsStateOutliveAFailedRun) {
  in_a_new_process([&] {
    const Simulator simulator = simulator_on("opencl:0");
    const State state = simulator.run(inputs).state.value();
    const Simulator scalar = simulator_on("cpu:scalar");
    expected = scalar.run(inputs, {.state = scalar.run(inputs).state}).outputs;
    const auto run = [&] { return simulator.run(inputs, {.state = state}).outputs; };
    const cl_int status = CL_OUT_OF_RESOURCES;
    const char* words = "CL_OUT_OF_RESOURCES";
    EXPECT_GT(failures_of<&Api::EnqueueWriteBuffer>(run, status, words), 0);
    EXPECT_GT(failures_of<&Api::EnqueueFillBuffer>(run, status, words), 0);
    EXPECT_GT(failures_of<&Api::EnqueueNDRangeKernel>(run, status, words), 1);
    EXPECT_GT(failures_of<&Api::EnqueueReadBuffer>(run, status, words), 1);

    // No memory that is kept from the runs before is large enough for these.
    inputs = random.reals({3, 2'001, 5}, 0, 2);
    expected = scalar.run(inputs, {.state = state}).outputs;
    EXPECT_GT(failures_of<&Api::CreateBuffer>(run, CL_OUT_OF_HOST_MEMORY, "free some memory"), 0);
  });
}

}  // namespace
}  // namespace bitspike::detail::gpu
