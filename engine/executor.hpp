#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "bitspike/core/backend.hpp"
#include "bitspike/core/device.hpp"
#include "bitspike/engine/schedule.hpp"

namespace bitspike::detail {

/// Told how many samples are done. It is called on the thread that began the run, and may throw.
using Progress = std::function<void(i64)>;

/// NaN reached a layer that turns its inputs into streams.
class NanInput : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// An empty tensor with the element type that the probe has on the host.
AnyTensor empty_tensor(const Probe& probe);

/// Runs a program on a device. Several threads may use it at once.
class Executor {
 public:
  /// The tasks for some probes, with their kernels ready.
  struct Plan {
    std::vector<Probe> probes;
    std::vector<Task> tasks;
    std::vector<const Kernel*> kernels;
    Cost cost;
  };

  /// Consecutive samples of a run.
  struct Block {
    i64 first_row;
    Tensor<float> inputs;
    std::vector<AnyTensor> values;  ///< one for each probe
    std::vector<i64> clipped;       ///< one for each clip site
  };

  Executor(Program program, const Device& device) : program_(std::move(program)), device_(device) {}

  const Program& program() const { return program_; }
  const Device& device() const { return device_; }

  Plan plan(std::vector<Probe> probes) const;

  /// Hands each block to `take`, in order, on the calling thread. An empty batch is one block.
  void run(const Plan& plan, const Tensor<float>& inputs, i64 first_sample,
           const std::function<void(const Block&)>& take, const Progress& progress = {}) const;

 private:
  Block run_block(const Plan& plan, const Tensor<float>& inputs, i64 first_row, i64 first_sample,
                  const Progress& progress) const;

  Program program_;
  Device device_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int, int>, std::unique_ptr<Kernel>> kernels_;
};

}  // namespace bitspike::detail
