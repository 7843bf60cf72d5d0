#include "bitspike/engine/trace_writer.hpp"

#include "bitspike/engine/file_format.hpp"

namespace bitspike::detail {

Fields signal_attributes(const Probe& probe) {
  Fields attributes{{{"axes", listed(probe.axes)}}};
  if (!probe.scale.empty()) attributes.values["scale"] = probe.scale;
  return attributes;
}

Fields run_totals(const Result& result) {
  Fields totals;
  if (result.correct) totals.values["correct"] = *result.correct;
  for (const auto& [layer, clipping] : result.clipping) {
    totals.groups[layer] = {{{"clipped", clipping.clipped}, {"inputs", clipping.total}}};
  }
  return totals;
}

void add_clipping(std::map<std::string, Clipping>& clipping, const Program& program,
                  const Executor::Block& block) {
  for (std::size_t i = 0; i < program.clip_sites.size(); ++i) {
    Clipping& sum = clipping[program.clip_sites[i].layer];
    sum.clipped += block.clipped[i];
    sum.total += block.inputs.shape()[0] * program.clip_sites[i].inputs;
  }
}

TraceWriter::TraceWriter(const std::filesystem::path& path, const Network& network,
                         const Executor& executor, const std::vector<Probe>& probes, i64 samples,
                         i64 first_sample)
    : file_(path) {
  Fields header = file_header(FileKind::trace);
  header.values["first_sample"] = first_sample;
  header.values["device"] =
      text(executor.device().name(), " (", executor.device().description(), ")");
  header.groups = {
      {"network", to_fields(network)}, {"design", executor.program().design}, {"records", {}}};
  const h5::Group root = file_.root();
  root.write(header);

  for (const Probe& probe : probes) {
    const bool last = &probe == &probes.back();
    const h5::Group parent = last ? root : root.group("records").make_group(probe.layer);
    datasets_.push_back(parent.make_dataset(last ? "outputs" : probe.signal,
                                            with_leading_axis(samples, probe.shape),
                                            empty_tensor(probe)));
    for (const auto& [name, value] : signal_attributes(probe).values) {
      datasets_.back().write_attribute(name, value);
    }
  }
  datasets_.push_back(root.make_dataset("inputs", with_leading_axis(samples, network.input_shape()),
                                        Tensor<float>()));
}

void TraceWriter::append(const Executor::Block& block) const {
  for (std::size_t i = 0; i < block.values.size(); ++i) {
    datasets_[i].write_rows(block.first_row, block.values[i]);
  }
  datasets_.back().write_rows(block.first_row, block.inputs);
}

void TraceWriter::finish(const Result& result, const std::optional<Tensor<i64>>& labels) {
  Fields rest{{}, {{"totals", run_totals(result)}}};
  if (labels) rest.values["labels"] = *labels;
  file_.root().write(rest);
  datasets_.clear();
  file_.commit();
}

}  // namespace bitspike::detail
