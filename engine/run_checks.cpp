#include "bitspike/engine/run_checks.hpp"

#include <set>

namespace bitspike::detail {

void require_batch(const char* what, const Shape& shape, const Network& network) {
  const Shape& sample = network.input_shape();
  const int leading = network.has_state() ? 2 : 1;
  if (std::ssize(shape) >= leading && Shape(shape.begin() + leading, shape.end()) == sample) return;
  fail(what, " must have shape (batch, ", network.has_state() ? "steps, " : "", listed(sample),
       "), not ", shape_text(shape),
       shape == sample && leading == 1 ? "; one sample needs a batch axis in front" : "");
}

void require_sample_range(i64 first_sample, i64 samples) {
  require_between("first_sample", first_sample, 0, (i64{1} << 32) - samples);
}

void require_state(const State& state, const Shape& inputs, const Program& program) {
  if (program.state_sites.empty()) fail("a state was given, but no layer of the network has one");
  require_between("the state's step", state.step(), 0, (i64{1} << 32) - inputs[1]);
  State::ByLayer<Shape> needed;
  for (const StateSite& site : program.state_sites) {
    needed[site.layer][site.name] = with_leading_axis(inputs[0], site.shape);
  }
  if (state.shapes() == needed) return;
  const auto in_words = [](const State::ByLayer<Shape>& shapes) {
    std::vector<std::string> arrays;
    for (const auto& [layer, named] : shapes) {
      for (const auto& [name, shape] : named)
        arrays.push_back(text(layer, " ", name, " ", shape_text(shape)));
    }
    return arrays.empty() ? "nothing" : listed(arrays);
  };
  fail("the state for this batch must hold ", in_words(needed), ", but it holds ",
       in_words(state.shapes()));
}

void require_labels(const Tensor<i64>& labels, i64 samples, const Network& network) {
  if (labels.shape() != Shape{samples}) {
    fail(samples, " samples take labels of shape ", shape_text({samples}), ", not ",
         shape_text(labels.shape()));
  }
  const i64 classes = element_count(network.output_shape());
  for (i64 row = 0; row < samples; ++row) {
    if (labels[row] < 0 || labels[row] >= classes) {
      fail("labels must be classes from 0 to ", classes - 1, ", but the one in row ", row, " is ",
           labels[row]);
    }
  }
}

std::vector<Probe> probes_for(const std::vector<Recording>& record, const Network& network,
                              const Program& program) {
  std::map<std::string, std::set<std::string>> offered;
  for (const Probe& probe : program.signals) offered[probe.layer].insert(probe.signal);

  std::map<std::string, std::set<std::string>> wanted;
  for (const Recording& recording : record) {
    explained("record", [&] { network.node(recording.layer); });
    std::set<std::string> signals = offered[recording.layer];
    for (const std::string& signal : recording.signals) {
      if (!signals.contains(signal)) {
        fail("record: under this design, layer '", recording.layer, "' has no signal '", signal,
             "'; it has ", listed(signals));
      }
    }
    signals.erase("streams");
    if (!recording.signals.empty()) signals = {recording.signals.begin(), recording.signals.end()};
    wanted[recording.layer].merge(signals);
  }

  std::vector<Probe> probes;
  for (const Probe& probe : program.signals) {
    if (wanted[probe.layer].contains(probe.signal)) probes.push_back(probe);
  }
  probes.push_back(program.output);
  return probes;
}

}  // namespace bitspike::detail
