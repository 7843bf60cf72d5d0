#include "bitspike/engine/simulator.hpp"

#include "bitspike/engine/calibration/real_network.hpp"
#include "bitspike/engine/calibration/short_calibration.hpp"
#include "bitspike/engine/run/run_checks.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {
namespace {

Simulator make_simulator(const Network& network, const py::dict& base,
                         const std::map<std::string, py::dict>& layers,
                         detail::Calibration* calibration, const Ranges& ranges,
                         const ChannelRanges& channel_ranges, const std::string& range_rule,
                         std::optional<std::int64_t> input_spikes, const std::string& device,
                         bool shortcuts, const py::function& report) {
  Design design = detail::arithmetic_from(to_fields(base));
  for (const auto& [name, own] : layers) {
    design.layers[name] = detail::arithmetic_from(to_fields(own));
  }
  const SimulatorOptions options{
      {},
      ranges,
      device,
      shortcuts,
      reporting(report),
      input_spikes,
      detail::choose<RangeRule>("range_rule", range_rule,
                                {{"least_error", RangeRule::LeastError}, {"max", RangeRule::Max}}),
      channel_ranges};
  const GilReleased released;
  const Interruptible interruptible;
  return {network, design, options, calibration};
}

/// `feed` calls its argument with each batch.
detail::Calibration make_calibration(const py::function& feed) {
  return detail::Calibration([feed](const std::function<void(const Inputs&)>& take) {
    const GilHeld held;
    feed(
        py::cpp_function([&](const Inputs& batch) { take(batch); }, py::call_guard<GilReleased>()));
  });
}

/// The layers and arrays whose levels are not those that integers without a unit are read in.
std::vector<std::pair<std::string, std::string>> arrays_in_chosen_units(
    const Simulator& simulator) {
  std::vector<std::pair<std::string, std::string>> arrays;
  for (const detail::StateSite& site : simulator.program().state_sites) {
    if (site.unit != site.raw_unit) arrays.emplace_back(site.layer, site.name);
  }
  return arrays;
}

py::dict preset(const Arithmetic& design) {
  detail::validate(design);
  return to_dict(detail::choices_of(design));
}

Result run(const Simulator& simulator, const Inputs& inputs,
           const std::optional<Tensor<std::int64_t>>& labels,
           const std::vector<std::pair<std::string, std::vector<std::string>>>& record,
           const std::optional<std::filesystem::path>& trace, bool keep_records,
           std::int64_t first_sample, const std::optional<State>& state,
           const std::optional<Tensor<std::int64_t>>& durations, bool download, bool running,
           std::optional<double> stop_margin, const py::function& report) {
  RunOptions options{labels, {},        trace,    keep_records, first_sample, reporting(report),
                     state,  durations, download, running,      stop_margin};
  for (const auto& [layer, signals] : record) options.record.emplace_back(layer, signals);
  return simulator.run(inputs, options);
}

}  // namespace

void bind_simulator(py::module_& module) {
  module.def("check_arithmetic", [](const py::dict& fields) -> std::optional<std::string> {
    const Arithmetic arithmetic = detail::arithmetic_from(to_fields(fields));
    const auto* design = std::get_if<Stochastic>(&arithmetic);
    return design != nullptr ? detail::correlation_warning(*design) : std::nullopt;
  });
  module.def("check_levels",
             [](const py::dict& fields) { detail::levels_from(to_fields(fields)); });
  module.def("check_faults",
             [](const py::dict& fields) { detail::faults_from(to_fields(fields)); });
  module.def("check_link", [](const py::dict& fields) { detail::link_from(to_fields(fields)); });
  module.def("sc_neurocore", [] { return preset(Fixed::sc_neurocore()); });
  module.def("geo", [](std::int64_t length, const std::string& accumulation,
                       std::optional<std::int64_t> z_unit) {
    return preset(Stochastic::geo(length, accumulation, z_unit));
  });
  module.def("ugemm", [](std::int64_t length, Coding coding, bool streaming,
                         std::optional<std::int64_t> scale) {
    return preset(Stochastic::ugemm(length, coding, streaming, scale));
  });

  py::class_<Inputs>(module, "Inputs")
      .def(py::init<const Tensor<float>&>(), py::keep_alive<1, 2>())
      .def(py::init([](const Tensor<float>& step, std::int64_t steps) {
             return Inputs::repeated(step, steps);
           }),
           py::keep_alive<1, 2>())
      .def(py::init([](const Shape& shape, const Tensor<std::int64_t>& places,
                       const Tensor<float>& counts) {
             return Inputs(spikes::PackedCounts(shape, places, counts));
           }),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def(py::init<const DeviceArray&>())
      .def(py::init<const Streams&>())
      .def(
          "held_for",
          [](const Inputs& samples, std::int64_t steps, const std::string& what,
             const Network& network) {
            return detail::held_for(steps, what.c_str(), samples, network);
          },
          py::keep_alive<0, 1>())
      .def_property_readonly("shape", &Inputs::shape);
  py::class_<detail::Calibration>(module, "Calibration").def(py::init(&make_calibration));
  py::class_<Simulator>(module, "Simulator")
      .def(py::init(&make_simulator))
      .def("with_short_calibration",
           [](const Simulator& rebuilt, std::int64_t steps,
              const std::vector<detail::ShortCalibration::Unsettled>& unsettled) {
             return Simulator(rebuilt, detail::ShortCalibration{steps, unsettled});
           })
      .def("run", &run, WithoutGil())
      .def("weight_streams", &Simulator::weight_streams, WithoutGil())
      .def("layer", &Simulator::resolved, py::return_value_policy::reference_internal)
      .def_property_readonly("warnings", &detail::network_warnings)
      .def(
          "real_network",
          [](const Simulator& simulator) {
            return detail::real_network(simulator.network(), simulator.build())
                .value_or(simulator.network());
          },
          WithoutGil())
      .def_property_readonly("arrays_in_chosen_units", &arrays_in_chosen_units)
      .def_property_readonly("device", &Simulator::device)
      .def_property_readonly("channel_ranges", &Simulator::channel_ranges)
      .def_property_readonly("short_calibration",
                             [](const Simulator& simulator) {
                               return std::pair(simulator.short_calibration().steps,
                                                simulator.short_calibration().unsettled);
                             })
      .def_property_readonly("stepped_cycles",
                             [](const Simulator& simulator) { return simulator.program().cycles; })
      .def_property_readonly("ranges", &Simulator::ranges);
}

}  // namespace bitspike::bindings
