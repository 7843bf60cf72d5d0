// Loads a model, runs it as bitstreams beside float, writes a trace and replays it.
//
//   run_model python/bitspike/demo_data/fashion_cnn.h5 run.h5

#include <bitspike/bitspike.hpp>
#include <iostream>

namespace bs = bitspike;

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: run_model MODEL.h5 TRACE.h5\n";
    return 2;
  }
  const bs::Network network = bs::load(argv[1]);

  // Put your own data here: a flattened sample in each row.
  Eigen::Index inputs = 1;
  for (const auto extent : network.input_shape()) inputs *= extent;
  const Eigen::MatrixXf samples = Eigen::MatrixXf::Random(8, inputs).cwiseAbs();

  const bs::Simulator simulator(network, bs::Stochastic{.length = 1024},
                                {.calibration = bs::Simulator::batch_of(samples, network)});
  std::cout << simulator.describe() << '\n';

  const bs::Result result =
      simulator.run(samples, {.record = {network.names().front()}, .trace = argv[2]});
  const Eigen::MatrixXf outputs = bs::to_matrix(result.outputs);
  const Eigen::MatrixXf exact =
      bs::to_matrix(bs::Simulator(network, bs::Float{}).run(samples).outputs);
  std::cout << "relative error against float: " << (outputs - exact).norm() / exact.norm() << '\n';

  const bs::Verification replay = bs::verify(argv[2], "cpu:scalar");
  std::cout << replay.message << '\n';
  return replay.ok ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "run_model: " << error.what() << '\n';
  return 1;
}
