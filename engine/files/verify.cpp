#include "bitspike/engine/files/verify.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "bitspike/core/float_mode.hpp"
#include "bitspike/engine/compile/lower.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/files/trace_difference.hpp"
#include "bitspike/engine/files/trace_file.hpp"
#include "bitspike/engine/files/trace_writer.hpp"
#include "bitspike/engine/run/run_checks.hpp"
#include "bitspike/engine/run/scorer.hpp"
#include "bitspike/engine/run/state_sites.hpp"

namespace bitspike {

using namespace detail;

namespace {

class Replay {
 public:
  Replay(const h5::Group& root, const Device& on)
      : root_(root),
        network_(network_from(root.group("network").read())),
        design_(root.group("design").read()),
        executor_(lower(network_, build_from(network_, design_)), on),
        probes_(probes_for(recordings_in(root), network_, executor_.program())),
        inputs_(root.dataset("inputs")),
        train_steps_(inputs_.attributes().find<i64>("steps")),
        shape_(with_leading_axis(inputs_.shape()[0],
                                 without_leading_axis(input_rows(inputs_, 0, 0).shape()))),
        samples_(shape_[0]),
        first_sample_(root.attributes().integer("first_sample")),
        sides_{"the trace", "the replay on " + on.name()} {
    const Program& program = executor_.program();
    require_inputs();
    require_sample_range(first_sample_, samples_);
    const i64 steps = steps_of(program, shape_);
    for (const Probe& probe : probes_) {
      const bool last = &probe == &probes_.back();
      recorded_.push_back(last ? root.dataset("outputs")
                               : root.group("records").group(probe.layer).dataset(probe.signal));
      require_shape(
          recorded_.back(), name_of(probe),
          last ? outputs_shape(program, shape_) : batch_shape(program, probe, samples_, steps));
    }
    if (root.has("state")) {
      state_ = adopted_state(state_from(root.group("state").read()), shape_, program);
    }
    const auto durations = for_each_sample(root, "durations", samples_);
    if (durations) require_durations(*durations, shape_, program);
    scorer_.emplace(program, steps, for_each_sample(root, "labels", samples_), durations,
                    root.attributes().integer("numerics_version"));
  }

  Verification run(const std::function<void(i64, i64)>& progress) {
    if (const auto lost = lost_signal(root_)) {
      const auto& [layer, signal] = *lost;
      return {false,
              text(dataset_path(layer, signal), " was recorded, and is no longer in the trace"),
              layer, signal};
    }
    if (const auto constant = first_difference(executor_.program().design(), design_)) {
      return {false, text("design/", *constant, " is not what the network and its ranges give")};
    }
    const Plan plan = executor_.plan(probes_, train_steps_.has_value());
    const i64 rows = ceil_div(
        i64{1} << 24, std::max<i64>(element_count(without_leading_axis(inputs_.shape())), 1));
    const Start start{first_sample_, state_ ? &*state_ : nullptr, 0, scorer_->durations_from(0)};
    const auto refuted = [](const ArgumentError& error) {
      return Verification{false, text("the inputs cannot have given this trace: ", error.what())};
    };
    for (i64 first = 0; first == 0 || first < samples_; first += rows) {
      const Inputs inputs = input_rows(inputs_, first, std::min(rows, samples_ - first));
      const auto report = [&](i64 done) {
        if (progress) progress(first + done, samples_);
      };
      const auto take = [&](Block& block) { compare_block(block, first); };
      try {
        require_spikes("they", inputs, design_.find<i64>("input_spikes"),
                       scorer_->durations_from(first));
      } catch (const ArgumentError& error) {
        return refuted(error);
      }
      try {
        executor_.run(plan, inputs, start.after(first), Delivery::blocks, take, report);
      } catch (const NanInput& error) {
        return refuted(error);
      }
    }
    return difference_ ? *difference_ : compare_summaries();
  }

 private:
  void require_inputs() const {
    if (!design_.values.contains("input_rails"))
      return require_batch("its inputs", input_rows(inputs_, 0, 0), network_);
    const i64 words = element_count(without_leading_axis(inputs_.shape()));
    if (!train_steps_ || 2 * words != executor_.program().input_elements ||
        *train_steps_ != design_.group(network_.nodes()[0].name).integer("length")) {
      fail("its inputs are not the streams that its first layer takes");
    }
  }

  std::string name_of(const Probe& probe) const {
    return &probe == &probes_.back() ? "outputs" : dataset_path(probe.layer, probe.signal);
  }

  void compare_block(Block& block, i64 offset) {
    block.first_row += offset;
    scorer_->take(block, block.first_row);
    // Once a signal differs, only an earlier one can be the first.
    for (std::size_t i = 0; i < std::min(probes_.size(), differing_probe_); ++i) {
      const Shape origin = origin_of(executor_.program(), block, i + 1 == probes_.size());
      std::visit([&](const auto& values) { compare_signal(i, values, origin); }, block.values[i]);
    }
  }

  template <class T>
  void compare_signal(std::size_t index, const Tensor<T>& replayed, const Shape& origin) {
    const Probe& probe = probes_[index];
    const auto stored = typed<T>(recorded_[index].read(origin, replayed.shape()), name_of(probe));
    Excerpt excerpt{name_of(probe), axes_of(executor_.program(), probe, &probe == &probes_.back()),
                    origin};
    excerpt.origin[0] += first_sample_;
    const auto found = differing_bit(stored, replayed, excerpt, sides_);
    if (!found) return;
    differing_probe_ = index;
    difference_ = of_signal(*found, probe.layer, probe.signal);
  }

  Verification compare_summaries() const {
    for (std::size_t i = 0; i < probes_.size(); ++i) {
      const Probe& probe = probes_[i];
      if (const auto name = first_difference(
              signal_attributes(executor_.program(), probe, i + 1 == probes_.size()),
              recorded_[i].attributes())) {
        return {false, text("the attribute '", *name, "' of ", name_of(probe), " differs"),
                probe.layer, probe.signal};
      }
    }
    Result found;
    scorer_->report(found);
    if (const auto total =
            differing_field(root_.group("totals").read(), run_totals(found), sides_)) {
      return {false, "the totals differ in " + *total};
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
  std::optional<i64> train_steps_;  ///< if the inputs are spike trains
  Shape shape_;
  i64 samples_, first_sample_;
  Sides sides_;
  std::vector<h5::Dataset> recorded_;
  std::optional<State> state_;

  std::optional<Scorer> scorer_;
  std::size_t differing_probe_ = SIZE_MAX;
  std::optional<Verification> difference_;
};

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "bitspike-XXXXXX") {
    if (::mkdtemp(path_.data()) != nullptr) return;
    fail<FileError>("cannot make '", path_, "': ", std::generic_category().message(errno));
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_;
};

Verification rerun(const Trace& trace, const Simulator& simulator) {
  const TemporaryFolder folder;
  const std::filesystem::path again = folder.path() / "trace.h5";
  try {
    simulator.run(trace.inputs(), {.labels = trace.labels(),
                                   .record = trace.signals(),
                                   .trace = again,
                                   .keep_records = false,
                                   .first_sample = trace.first_sample(),
                                   .state = trace.state(),
                                   .durations = trace.durations()});
  } catch (const ArgumentError& error) {
    return {false, text("the simulator cannot repeat the run: ", error.what())};
  }
  return compare_traces(trace, Trace(again), {"the trace", "the simulator"});
}

void require_ok(const std::filesystem::path& path, const Verification& found) {
  if (!found.ok) fail<ReplayError>("'", path.string(), "' does not replay: ", found.message);
}

}  // namespace

Verification verify(const std::filesystem::path& path, const std::string& device,
                    const std::function<void(i64, i64)>& progress) {
  const StandardFloatMode mode;
  const Device on = bitspike::device(device);
  return read_file(path, FileKind::trace,
                   [&](const h5::Group& root) { return Replay(root, on).run(progress); });
}

void assert_replays(const std::filesystem::path& path, const std::string& device) {
  require_ok(path, verify(path, device));
}

void assert_replays(const std::filesystem::path& path, const Simulator& simulator) {
  const Trace trace(path);
  require_ok(path, rerun(trace, simulator));
  // Only a replay keeps totals by older rules.
  if (file_of(trace).numerics < numerics_version) assert_replays(path, simulator.device().name());
}

}  // namespace bitspike
