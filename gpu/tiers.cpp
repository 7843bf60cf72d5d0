#include "bitspike/gpu/tiers.hpp"

namespace bitspike::detail::gpu {

namespace {

constexpr int any_later = 999;

}  // namespace

const std::vector<Tier>& all_tiers() {
  static const std::vector<Tiling> mma_tilings{{128, 64, 64, 64, 4, 3, 4},
                                               {128, 128, 128, 128, 4, 3, 2}};
  static const std::vector<Tier> tiers{
      {.name = "wgmma",
       .source = embedded_source({"product_wgmma.cl"}),
       .tilings = {{256, 64, 256, 128, 8, 4, 1}, {256, 128, 384, 128, 8, 4, 1}},
       .min_capability = 90,
       .max_capability = 90,
       .needs_sm_90a = true,
       .unit_rate = 3e13},
      {.name = "mma",
       .source = embedded_source({"product_mma.cl"}),
       .tilings = mma_tilings,
       .min_capability = 80,
       .max_capability = 90,
       .needs_sm_90a = false,
       .unit_rate = 1.5e13},
      {.name = "mma_int8",
       .source = embedded_source({"product_mma.cl"}),
       .defines = "-DBITS_AS_BYTES=1",
       .tilings = mma_tilings,
       .min_capability = 80,
       .max_capability = any_later,
       .needs_sm_90a = false,
       .unit_rate = 2.5e12},
      {.name = "mma_xor",
       .source = embedded_source({"product_mma.cl"}),
       .defines = "-DBITS_BY_XOR=1",
       .tilings = mma_tilings,
       .min_capability = 75,
       .max_capability = 90,
       .needs_sm_90a = false,
       .unit_rate = 3e12},
      {.name = "portable",
       .source = embedded_source({"product_portable.cl"}),
       .tilings = {{64, 64, 256, 256, 8, 1, 2}},
       .min_capability = 0,
       .max_capability = 0,
       .needs_sm_90a = false,
       .unit_rate = 1e12},
  };
  return tiers;
}

Recipe Tier::recipe(const Tiling& tiling) const {
  return {source,
          text("-DTILE_ROWS=", tiling.rows, " -DTILE_FILTERS=", tiling.filters,
               " -DTHREADS=", tiling.threads, " -DLOADERS=", tiling.loaders,
               " -DSTAGE_QUADS=", tiling.stage_quads, " -DSTAGES=", tiling.stages, " ", defines),
          needs_sm_90a};
}

std::string Tier::why_unfit(const Hardware& hardware) const {
  const int found = hardware.nvidia_capability;
  if (min_capability == 0 || (min_capability <= found && found <= max_capability)) return {};
  const auto version = [](int capability) { return text(capability / 10, ".", capability % 10); };
  return text("it needs an NVIDIA GPU of compute capability ", version(min_capability),
              min_capability == max_capability ? ""
              : max_capability == any_later    ? " or later"
                                               : text(" to ", version(max_capability)));
}

}  // namespace bitspike::detail::gpu
