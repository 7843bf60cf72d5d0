#include "bitspike/engine/trace_writer.hpp"

#include "bitspike/engine/file_format.hpp"

namespace bitspike::detail {

Fields signal_attributes(const Program& program, const Probe& probe) {
  Fields attributes{{{"axes", listed(batch_axes(program, probe))}}};
  if (!probe.scale.empty()) attributes.values["scale"] = probe.scale;
  return attributes;
}

Fields run_totals(const Result& result) {
  Fields totals;
  if (result.correct) totals.values["correct"] = *result.correct;
  for (const auto& [layer, clipping] : result.clipping) {
    totals.groups[layer] = {{{"clipped", clipping.clipped}, {"inputs", clipping.total}}};
  }
  for (const auto& [layer, count] : result.overflows)
    totals.groups[layer].values["overflows"] = count;
  return totals;
}

void add_tallies(Result& result, const Program& program, const Executor::Block& block) {
  const Shape& shape = block.inputs.shape();
  const i64 rows = element_count({shape.begin(), shape.begin() + program.batch_axes()});
  const i64* tallies = block.tallies.data();
  for (const ClipSite& site : program.clip_sites) {
    result.clipping[site.layer].clipped += tallies[ClipSite::clipped];
    result.clipping[site.layer].total += rows * site.inputs;
    if (site.counts_overflows) result.overflows[site.layer] += tallies[ClipSite::overflowed];
    tallies += ClipSite::tallies;
  }
}

TraceWriter::TraceWriter(const std::filesystem::path& path, const Network& network,
                         const Executor& executor, const std::vector<Probe>& probes,
                         const Shape& inputs, const Start& start)
    : file_(path) {
  Fields header = file_header(FileKind::trace);
  header.values["first_sample"] = start.sample;
  header.values["device"] =
      text(executor.device().name(), " (", executor.device().description(), ")");
  header.groups = {
      {"network", to_fields(network)}, {"design", executor.program().design}, {"records", {}}};
  if (start.state != nullptr) header.groups["state"] = to_fields(*start.state);
  const h5::Group root = file_.root();
  root.write(header);

  for (const Probe& probe : probes) {
    const bool last = &probe == &probes.back();
    const h5::Group parent = last ? root : root.group("records").make_group(probe.layer);
    datasets_.push_back(parent.make_dataset(last ? "outputs" : probe.signal,
                                            batch_shape(executor.program(), probe, inputs),
                                            empty_tensor(probe)));
    for (const auto& [name, value] : signal_attributes(executor.program(), probe).values) {
      datasets_.back().write_attribute(name, value);
    }
  }
  datasets_.push_back(root.make_dataset("inputs", inputs, Tensor<float>()));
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
