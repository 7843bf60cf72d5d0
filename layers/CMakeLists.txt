add_library(
  bitspike_layers STATIC
  activations.cpp axes.cpp batch_norm.cpp elementwise.cpp layer.cpp rearrange.cpp
  conv.cpp dense.cpp design.cpp lowering.cpp pool.cpp registry.cpp fixed.cpp quantised.cpp sequence.cpp stochastic.cpp weighted.cpp)
target_link_libraries(bitspike_layers PUBLIC bitspike_bitstream)
