#include "bitspike/bitstream/blocks.hpp"
#include "bitspike/bitstream/circuits.hpp"
#include "bitspike/bitstream/encode.hpp"
#include "bitspike/bitstream/metrics.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {

void bind_streams(py::module_& module) {
  py::class_<Streams>(module, "Streams")
      .def_static("from_bits", &Streams::from_bits, WithoutGil())
      .def_static("from_words", &Streams::from_words, WithoutGil())
      .def_property_readonly("shape", &Streams::shape)
      .def_property_readonly("length", &Streams::length)
      .def_property_readonly("device", &Streams::device)
      .def("words", &Streams::words, WithoutGil())
      .def("bits", &Streams::bits, WithoutGil())
      .def("counts", &Streams::counts, WithoutGil())
      .def("entry", &Streams::operator[], WithoutGil())
      .def("equals", &Streams::operator==, WithoutGil())
      .def("to", &Streams::to, WithoutGil())
      .def("decode", &Streams::decode, WithoutGil());

  module.def("check_generator", [](const Generator& /*checked*/) {});
  module.def("encode", &encode, WithoutGil());

  module.def("and_gate", &bitspike::operator&, WithoutGil());
  module.def("or_gate", &bitspike::operator|, WithoutGil());
  module.def("xor_gate", &bitspike::operator^, WithoutGil());
  module.def("not_gate", &bitspike::operator~, WithoutGil());
  module.def("xnor_gate", &circuits::xnor, WithoutGil());
  module.def("mux", &circuits::mux, WithoutGil());
  module.def("delay_streams", &circuits::delay, WithoutGil());
  module.def("toggle_add", &circuits::toggle_add, WithoutGil());
  module.def("divide_streams", &circuits::divide, WithoutGil());
  module.def("tanh_streams", &circuits::tanh, WithoutGil());
  module.def("relu_streams", &circuits::relu, WithoutGil());
  module.def("maximum_streams", &circuits::maximum, WithoutGil());
  module.def("regenerate", &circuits::regenerate, WithoutGil());
  py::class_<circuits::StateMachine>(module, "StateMachine")
      .def(py::init<const Tensor<std::int64_t>&, const Tensor<std::int64_t>&, std::int64_t>())
      .def("run", &circuits::StateMachine::operator(), WithoutGil());

  module.def("check_block", [](const py::dict& fields) { detail::block_from(to_fields(fields)); });
  for (const auto& [name, make] : {std::pair("stanh", &blocks::stanh),
                                   {"btanh", &blocks::btanh},
                                   {"counter_relu", &blocks::counter_relu},
                                   {"stochastic_max", &blocks::stochastic_max}}) {
    module.def(name, [own = make](std::int64_t states) {
      return to_dict(detail::to_fields(AnyBlock(own(states))));
    });
  }

  module.def("scc", &scc, WithoutGil());
  module.def("toggles", &metrics::toggles, WithoutGil());
  module.def("running_error", &metrics::running_error, WithoutGil());
  module.def("settling_cycle", &metrics::settling_cycle, WithoutGil());
}

}  // namespace bitspike::bindings
