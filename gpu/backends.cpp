#include "bitspike/gpu/backends.hpp"

#include <map>

#include "bitspike/gpu/self_test.hpp"
#include "bitspike/gpu/steps.hpp"

namespace bitspike::detail::gpu {
namespace {

class DeviceBackend final : public Backend {
 public:
  DeviceBackend(const Target& target, std::string name, std::string description)
      : target_(target), name_(std::move(name)), description_(std::move(description)) {}

  std::string name() const override { return name_; }
  std::string description() const override { return description_; }
  const void* memory_space() const override { return &target_.context; }
  std::optional<int> cuda_ordinal() const override {
    return target_.context.hardware().cuda_ordinal;
  }
  std::shared_ptr<void> in_order_with(std::uintptr_t stream) const override {
    return target_.context.in_order_with(stream);
  }

  std::unique_ptr<Queue> queue() const override {
    return std::make_unique<DeviceQueue>(target_.context);
  }

  std::unique_ptr<Kernel> prepare(const Step& step) const override {
    return std::visit([&](const auto& which) { return prepare_step(target_, which); }, step);
  }

  Chunking chunking(i64 samples, const Cost& cost) const override {
    // A chunk is worth its launches, its last half-empty wave of tiles and its pass over the
    // weights from about this long.
    const double shortest =
        1.2e-3 + 8 * target_.memory_seconds(static_cast<double>(cost.weight_bytes));
    const auto samples_in = [&](double seconds) {
      return std::max<i64>(static_cast<i64>(seconds / std::max(cost.sample_seconds, 1e-9)), 1);
    };
    const i64 lanes = target_.context.hardware().is_gpu ? 4 : 1;
    const i64 fitting = target_.context.lane_bytes() / std::max<i64>(cost.sample_bytes, 1);
    const i64 most = std::clamp<i64>(fitting, 1, samples_in(std::max(0.05, shortest)));
    const i64 chunks = std::max(std::clamp<i64>(samples / samples_in(shortest), 1, lanes),
                                ceil_div(samples, most));
    // A sample that overflows a lane's share of memory gets the device to itself.
    return {std::max<i64>(ceil_div(samples, chunks), 1),
            static_cast<int>(fitting == 0 ? 1 : std::min(chunks, lanes))};
  }

 private:
  Target target_;
  std::string name_, description_;
};

/// A listed device. It is opened, and each tier is tested, when first asked for.
class Installed {
 public:
  explicit Installed(Hardware hardware) : hardware_(std::move(hardware)) {}

  /// A back end, or else why there is none.
  struct Verdict {
    std::unique_ptr<Backend> backend;
    std::string fault;
  };

  const Verdict& verdict(const Tier& tier) {
    require_unforked();
    const std::lock_guard lock(mutex_);
    // Whether a tier is the default depends on all the faster ones.
    bool is_default = true;
    std::string skipped;
    for (const Tier& next : all_tiers()) {
      if (!verdicts_.contains(&next)) verdicts_.emplace(&next, judge(next, is_default, skipped));
      if (&next == &tier) break;
      const auto& [backend, fault] = verdicts_[&next];
      is_default = is_default && !backend;
      if (!backend) skipped += text("; not ", next.name, ", as ", fault);
    }
    return verdicts_[&tier];
  }

 private:
  Verdict judge(const Tier& tier, bool is_default, const std::string& skipped) {
    if (std::string why = tier.why_unfit(hardware_); !why.empty()) return {nullptr, std::move(why)};
    try {
      if (!context_) context_.emplace(hardware_);
      test_floats(*context_);
      const Target target{*context_, tier};
      test_products(target);
      return {std::make_unique<DeviceBackend>(
                  target, is_default ? hardware_.name : text(hardware_.name, ":", tier.name),
                  text(hardware_.model, ", ", tier.name, " kernels", skipped)),
              {}};
    } catch (const OutOfMemory&) {
      throw;
    } catch (const DeviceError& error) {
      return {nullptr, error.what()};
    }
  }

  const Hardware hardware_;
  std::mutex mutex_;
  std::optional<Context> context_;
  std::map<const Tier*, Verdict> verdicts_;
};

struct Installation {
  Installation() {
    add("CUDA", find_cuda_hardware);
    add("OpenCL", find_opencl_hardware);
    survey.gpus = gpus_by_speed(survey.devices);
  }

  void add(const char* driver, std::vector<Hardware> (*find)()) {
    try {
      const std::vector<Hardware> all = find();
      std::vector<std::string> models;
      for (const Hardware& hardware : all) {
        survey.devices.push_back(hardware);
        installed.try_emplace(hardware.name, hardware);
        models.push_back(hardware.model);
      }
      if (!all.front().is_gpu)
        survey.problems.push_back(text(driver, " finds no GPU, only ", listed(models)));
    } catch (const DeviceError& error) {
      survey.problems.emplace_back(error.what());
    }
  }

  Survey survey;
  std::map<std::string, Installed> installed;
};

/// Never destroyed: at exit a driver may already have shut down.
Installation& installation() {
  static auto* const only = new Installation;
  return *only;
}

Installed& installed(const std::string& name) {
  const auto found = installation().installed.find(name);
  if (found != installation().installed.end()) return found->second;
  std::vector<std::string> names;
  for (const Hardware& device : survey().devices) names.push_back(device.name);
  std::string reasons = names.empty() ? "" : text("the devices are ", listed(names));
  for (const std::string& problem : survey().problems)
    reasons += text(reasons.empty() ? "" : "; ", problem);
  fail("there is no device \"", name, "\": ", reasons);
}

}  // namespace

const Survey& survey() { return installation().survey; }

const Backend& backend(const std::string& name) {
  const std::size_t colon = name.find(':', name.find(':') + 1);
  Installed& device = installed(name.substr(0, colon));
  std::vector<std::string> tier_names;
  std::string fault;
  for (const Tier& tier : all_tiers()) {
    tier_names.push_back(tier.name);
    if (colon != std::string::npos && name.substr(colon + 1) != tier.name) continue;
    const Installed::Verdict& verdict = device.verdict(tier);
    if (verdict.backend) return *verdict.backend;
    fault = verdict.fault;
  }
  if (fault.empty()) fail("there is no device \"", name, "\": the tiers are ", listed(tier_names));
  fail("device \"", name, "\" cannot be used: ", fault);
}

std::vector<const Backend*> tiers(const Hardware& device) {
  std::vector<const Backend*> passed;
  for (const Tier& tier : all_tiers()) {
    const auto& found = installed(device.name).verdict(tier).backend;
    if (found) passed.push_back(found.get());
  }
  return passed;
}

}  // namespace bitspike::detail::gpu
