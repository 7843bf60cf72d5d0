#include "bitspike/engine/analysis/learning.hpp"
#include "bitspike/layers/neurons/model.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {

void bind_spiking(py::module_& module) {
  using Numbers = Tensor<double>;
  module.def("per_step", [](double dt, const std::optional<Numbers>& tau, const Numbers& r,
                            const std::optional<Numbers>& tau_syn, const Numbers& w_in) {
    const Dynamics made = Dynamics::of({dt, tau, r, 0, tau_syn, w_in});
    std::map<std::string, Numbers> named{{"decay", made.decay.values()},
                                         {"gain", made.gain.values()},
                                         {"current_gain", made.current_gain.values()}};
    if (made.current_decay) named["current_decay"] = made.current_decay->values();
    return named;
  });
  module.def("whole_steps",
             [](const Numbers& duration, double dt) { return whole_steps(duration, dt).values(); });

  module.def(
      "learn",
      [](const Network& network, const Inputs& inputs, const std::array<double, 6>& rule,
         const std::optional<std::vector<std::string>>& layers, const std::string& device,
         const py::function& report) {
        return learn(network, inputs, {rule[0], rule[1], rule[2], rule[3], rule[4], rule[5]},
                     {layers, device, reporting(report)});
      },
      WithoutGil());
}

}  // namespace bitspike::bindings
