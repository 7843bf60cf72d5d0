#include "bitspike/engine/verify.hpp"

#include <algorithm>
#include <bit>
#include <iomanip>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/file_format.hpp"
#include "bitspike/engine/run_checks.hpp"
#include "bitspike/engine/trace_writer.hpp"

namespace bitspike {

using namespace detail;

namespace {

/// Lowers the trace's network again, from the choices in its design and none of the constants.
Program program_of(const Network& network, const Fields& resolved) {
  Design design = Float{};
  Ranges ranges;
  for (const auto& node : network.nodes()) {
    if (node.layer->role() != Role::weighted) continue;
    explained(text("the design of '", node.name, "'"), [&] {
      const Fields& own = resolved.group(node.name);
      design.layers[node.name] = arithmetic_from(own);
      if (!std::holds_alternative<Float>(design.layers[node.name])) {
        ranges[node.name] = own.get<double>("input_range");
      }
    });
  }
  validate(network, design, ranges);
  return lower(network, design, ranges, true);
}

std::vector<Recording> recordings_of(const h5::Group& records) {
  std::vector<Recording> found;
  for (const std::string& layer : records.children()) {
    for (const std::string& signal : records.group(layer).children()) {
      found.emplace_back(layer, std::vector{signal});
    }
  }
  return found;
}

template <class T>
T rows_of(const h5::Dataset& dataset, const std::string& name, i64 first, i64 count) {
  const AnyTensor rows = dataset.read_rows(first, count);
  if (!std::holds_alternative<T>(rows)) fail("'", name, "' has a wrong element type");
  return std::get<T>(rows);
}

template <class T>
std::string value_text(T value) {
  return std::is_same_v<T, u64> ? text("0x", std::hex, value) : text(std::setprecision(9), value);
}

class Replay {
 public:
  Replay(const h5::Group& root, const Device& on)
      : root_(root),
        network_(network_from(root.group("network").read())),
        design_(root.group("design").read()),
        executor_(program_of(network_, design_), on),
        probes_(probes_for(recordings_of(root.group("records")), network_, executor_.program())),
        inputs_(root.dataset("inputs")),
        samples_(inputs_.shape()[0]),
        first_sample_(root.attributes().integer("first_sample")) {
    require_batch("its inputs", inputs_.shape(), network_);
    require_sample_range(first_sample_, samples_);
    for (const Probe& probe : probes_) {
      recorded_.push_back(&probe == &probes_.back()
                              ? root.dataset("outputs")
                              : root.group("records").group(probe.layer).dataset(probe.signal));
      require_shape(recorded_.back(), name_of(probe),
                    batch_shape(executor_.program(), probe, inputs_.shape()));
    }
    if (root.has("state")) {
      state_ = state_from(root.group("state").read());
      require_state(*state_, inputs_.shape(), executor_.program());
    }
    if (root.has("labels")) {
      labels_ = root.dataset("labels");
      require_shape(*labels_, "labels", {samples_});
      found_.correct = 0;
    }
  }

  Verification run(const std::function<void(i64, i64)>& progress) {
    if (const auto constant = first_difference(executor_.program().design, design_)) {
      return {false, text("design/", *constant, " is not what the network and its ranges give")};
    }
    const Executor::Plan plan = executor_.plan(probes_);
    const i64 input_rows = ceil_div(
        i64{1} << 24, std::max<i64>(element_count(without_leading_axis(inputs_.shape())), 1));
    const Start start{first_sample_, state_ ? &*state_ : nullptr};
    for (i64 first = 0; first == 0 || first < samples_; first += input_rows) {
      const auto inputs =
          rows_of<Tensor<float>>(inputs_, "inputs", first, std::min(input_rows, samples_ - first));
      const auto report = [&](i64 done) {
        if (progress) progress(first + done, samples_);
      };
      const auto take = [&](const Executor::Block& block) { compare(block, first); };
      try {
        executor_.run(plan, inputs, start.after(first), take, report);
      } catch (const NanInput& error) {
        return {false, text("the inputs cannot have given this trace: ", error.what())};
      }
    }
    return difference_ ? *difference_ : compare_summaries();
  }

 private:
  static void require_shape(const h5::Dataset& dataset, const std::string& name,
                            const Shape& shape) {
    if (dataset.shape() == shape) return;
    fail("'", name, "' has shape ", shape_text(dataset.shape()), ", not ", shape_text(shape));
  }

  std::string name_of(const Probe& probe) const {
    return &probe == &probes_.back() ? "outputs" : text("records/", probe.layer, "/", probe.signal);
  }

  void compare(const Executor::Block& block, i64 offset) {
    const i64 first = offset + block.first_row;
    // Once a signal differs, only an earlier one can be the first.
    for (std::size_t i = 0; i < std::min(probes_.size(), differing_probe_); ++i) {
      std::visit([&](const auto& values) { compare_signal(i, values, first); }, block.values[i]);
    }
    add_tallies(found_, executor_.program(), block);
    if (labels_) {
      *found_.correct +=
          count_correct(std::get<Tensor<float>>(block.values.back()), network_.has_state(),
                        rows_of<Tensor<i64>>(*labels_, "labels", first, block.inputs.shape()[0]));
    }
  }

  template <class T>
  void compare_signal(std::size_t index, const Tensor<T>& replayed, i64 first) {
    const Probe& probe = probes_[index];
    const auto stored =
        rows_of<Tensor<T>>(recorded_[index], name_of(probe), first, replayed.shape()[0]);
    using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
    const auto same = [](T a, T b) { return std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b); };
    const auto [was, is] = std::mismatch(stored.begin(), stored.end(), replayed.begin(), same);
    if (was == stored.end()) return;
    const Shape at = position_of(was - stored.begin(), stored.shape());
    const i64 sample = first_sample_ + first + at[0];
    const Shape position = without_leading_axis(at);
    differing_probe_ = index;
    difference_ = {
        false,
        text("layer '", probe.layer, "' differs in ", name_of(probe), ", sample ", sample,
             ", position ", shape_text(position), ": the trace has ", value_text(*was), " and ",
             executor_.device().name(), " gives ", value_text(*is)),
        probe.layer,
        probe.signal,
        sample,
        position};
  }

  Verification compare_summaries() const {
    for (std::size_t i = 0; i < probes_.size(); ++i) {
      const Probe& probe = probes_[i];
      if (const auto name = first_difference(signal_attributes(executor_.program(), probe),
                                             recorded_[i].attributes())) {
        return {false, text("the attribute '", *name, "' of ", name_of(probe), " differs"),
                probe.layer, probe.signal};
      }
    }
    if (const auto total = first_difference(run_totals(found_), root_.group("totals").read())) {
      return {false, text("totals/", *total, " differs")};
    }
    return {true, text("the same bits on ", executor_.device().name(), " (samples: ", samples_,
                       ", signals: ", probes_.size(), ")")};
  }

  h5::Group root_;
  Network network_;
  Fields design_;
  Executor executor_;
  std::vector<Probe> probes_;
  h5::Dataset inputs_;
  i64 samples_, first_sample_;
  std::vector<h5::Dataset> recorded_;
  std::optional<h5::Dataset> labels_;
  std::optional<State> state_;

  Result found_;
  std::size_t differing_probe_ = SIZE_MAX;
  std::optional<Verification> difference_;
};

}  // namespace

Verification verify(const std::filesystem::path& path, const std::string& device,
                    const std::function<void(i64, i64)>& progress) {
  const StandardFloatMode mode;
  const Device on = bitspike::device(device);
  return read_file(path, FileKind::trace,
                   [&](const h5::Group& root) { return Replay(root, on).run(progress); });
}

}  // namespace bitspike
