// Every kernel compiles as CUDA for each generation of NVIDIA's GPUs. This needs NVRTC, and no GPU.

#include <regex>

#include "bitspike/bitstream/adders.hpp"
#include "bitspike/gpu/driver/cuda/compiler.hpp"
#include "bitspike/gpu/steps/spikes/paths.hpp"
#include "bitspike/gpu/steps/streams/gate_conv.hpp"
#include "bitspike/gpu/steps/streams/panels.hpp"
#include "bitspike/layers/equations/typing.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

constexpr const char* reals_conv =
    "-DUNIT=float -DVALUE=float -DTOTAL=float -DRESULT=float -DREALS=1 -DINT8=0 -DLIMITED=0 ";
constexpr const char* bytes_conv =
    "-DUNIT=char -DVALUE=int -DTOTAL=int -DRESULT=char -DREALS=0 -DINT8=1 -DLIMITED=0 ";
constexpr const char* limited_conv =
    "-DUNIT=int -DVALUE=int -DTOTAL=long -DRESULT=long -DREALS=0 -DINT8=0 -DLIMITED=1 ";

Recipe recipe_of(std::initializer_list<std::string_view> files, const std::string& options) {
  return {embedded_source(files), options};
}

Recipe equations_recipe(bool is_real, const char* file, const std::string& options) {
  const Equations equations{
      .update = "v = max(exp(-abs(v)) / x, floor(y)) + (normal() if v else 0)",
      .fires = "v >> 1 > log(uniform())",
      .state = {{"v", 0}},
      .inputs = {"x", "y"}};
  const Formula formula = parsed(equations);
  const HeldFormats formats = held_formats(equations, formula, {.fraction_bits = 16});
  const TypedFormula typed = is_real ? in_reals(equations, formula, {3})
                                     : in_integers(equations, formula, {3}, {}, formats);
  return {equations_source({{}, typed.step}, file), number_defines(is_real) + options};
}

std::vector<Recipe> portable_recipes() {
  const std::string tile =
      "-DTILE_ROWS=32 -DTILE_FILTERS=32 -DTHREAD_ROWS=2 -DTHREAD_FILTERS=4 -DDEPTH=32 -DIN_FOURS=";
  const std::string gates =
      "-DROWS=1 -DRAILS=2 -DGROUP=p.group -DPLANES=5 -DUNROLL= -DPAIRS=0 -DLIMIT=2U "
      "-DMOST_LIMIT=2 ";
  GateConv halves;
  halves.tree = levels_of(adders::Tree{{{{2, 2}, {0, 1, 1, 2}}}});
  halves.group = halves.group_limit = 2;
  return {
      recipe_of(
          {"rescale.cl", "pool.cl", "activations.cl", "gather.cl", "resample.cl", "count_conv.cl",
           "table_conv.cl", "copy_rows.cl", "float_probe.cl", "depthwise.cl"},
          "-DUNIT=int"),
      recipe_of({"weight_maker.cl", "corrupt.cl", "combine_rails.cl", "circuits.cl"}, "-DUNIT=int"),
      recipe_of({"weights.cl", "weight_layouts.cl", "causal_conv.cl"}, ""),
      recipe_of({"elementwise.cl", "gated_delta.cl"},
                "-DUNIT=float -DTHREADS=256 -DWHOLE=0 -DBLOCKS=4"),
      recipe_of({"matmul.cl"}, "-DUNIT=float -DTOTAL=float -DRESULT=float -DREALS=1"),
      recipe_of({"matmul.cl"}, "-DUNIT=int -DTOTAL=int -DRESULT=int -DLEVELS=1"),
      recipe_of({"matmul.cl"}, "-DUNIT=int -DTOTAL=long -DRESULT=long -DLEVELS=1 -DLIMITED=1"),
      recipe_of({"matmul.cl"}, "-DUNIT=int -DTOTAL=int -DRESULT=int -DTABLE=1"),
      recipe_of({"matmul.cl"}, "-DUNIT=int -DTOTAL=int -DRESULT=int -DSTREAMS=1"),
      recipe_of({"sum.cl"}, "-DUNIT=uint -DTOTAL=long -DFINISH=(long) -DTILE=4096"),
      recipe_of({"transpose.cl"}, "-DUNIT=uchar -DTHREADS=256 -DTILE=4096"),
      recipe_of({"conv_tiled.cl"}, text(reals_conv, tile, 1)),
      recipe_of({"conv_tiled.cl"}, text(bytes_conv, tile, 0)),
      recipe_of({"conv_direct.cl"}, text(limited_conv, "-DROWS=4")),
      recipe_of({"gate_conv.cl"}, gates + "-DCONDITIONAL=1"),
      {embedded_source({"gate_cycles.cl"}) + tree_source(halves),
       gates + "-DCONDITIONAL=0 -DTREE -DOUTPUT=p.output -DCOUNTER=adder.scale -DSENDS=sender.kind "
               "-DIN_RAILS=2"},
      recipe_of({"passed_streams.cl", "level_streams.cl"}, "-DSENDS=1"),
      recipe_of({"conditional_counter.cl"},
                "-DWORDS=2 -DBITS=uint2 -DPLANES=9 -DROWS=16 -DRAILS=2 -DCOMPLEMENTED=0"),
      recipe_of({"spike_trains.cl", "delay.cl", "cycle_conv.cl", "plasticity.cl", "rails.cl",
                 "spike_weights.cl"},
                "-DUNIT=int -DDELAYED_ROWS=8 -DPLASTIC_THREADS=256 -DPLASTIC_OUTPUTS=8"),
      recipe_of({"spike_delivery.cl"}, ""),
      recipe_of({"stream_conv.cl"}, "-DSMALL_WINDOW=0"),
      recipe_of({"neuron.cl", "neurons.cl"}, "-DUNIT=float -DREALS=1 -DAHEAD=4"),
      recipe_of({"neuron.cl", "recurrent.cl"},
                "-DUNIT=int -DREALS=0 -DWEIGHT=uint -DTHREADS=256 -DCYCLES=1 -DAT_ONCE=4"),
      equations_recipe(false, "neurons.cl", " -DAHEAD=1"),
      equations_recipe(true, "recurrent.cl",
                       " -DWEIGHT=float -DTHREADS=256 -DCYCLES=0 -DAT_ONCE=4"),
      recipe_of({"spike_dense.cl"}, "-DUNIT=int -DREALS=0 -DWEIGHT=short -DAT_ONCE=8"),
      all_tiers().back().recipe(all_tiers().back().tilings.back())};
}

/// Those of the tier that such a GPU would take.
std::vector<Recipe> tensor_recipes(int capability) {
  Hardware hardware{};
  hardware.nvidia_capability = capability;
  hardware.open = [] { return nullptr; };
  const Tier& tier = *std::ranges::find_if(
      all_tiers(), [&](const Tier& each) { return each.why_unfit(hardware).empty(); });
  EXPECT_TRUE(tier.has_tensor_cores());
  Context context(hardware);
  const PanelPlan plan({context, tier}, make_dense(1, 64), 64, 384, 6, 1);
  std::vector<Recipe> recipes{
      tier.recipe(tier.tilings.back()),
      plan.recipe("rank_product.cl", "-DWORDS=1 -DSIGNED=1 -DIN_FOURS=1 -DONE_PART=0"),
      plan.recipe("cycle_product.cl", "-DCOUNTER=0"),
      plan.recipe("cycle_product.cl", "-DCOUNTER=0 -DSENDS=4 -DIN_RAILS=2 -DGROUPED=1"),
      recipe_of({"byte_conv.cl"}, text(bytes_conv, tier.defines,
                                       " -DTILE_ROWS=32 -DTILE_FILTERS=16 -DWEIGHT_ZERO=1"))};
  if (tier.needs_sm_90a)
    recipes.push_back({embedded_source({"spike_wgmma.cl"}), "-DUNIT=int", true});
  return recipes;
}

/// A release of NVRTC, and a compute capability.
class Nvrtc : public testing::TestWithParam<std::pair<int, int>> {};

TEST_P(Nvrtc, CompilesEveryKernel) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer adds nothing to it";
#endif
  const auto [release, capability] = GetParam();
  if (const char* folder = std::getenv("BITSPIKE_TEST_NVIDIA")) cuda::add_package_folder(folder);
  std::optional<cuda::Compiler> compiler;
  try {
    compiler.emplace(release);
  } catch (const DeviceError& error) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << error.what();
    GTEST_SKIP() << error.what();
  }
  std::vector<Recipe> recipes = portable_recipes();
  std::ranges::copy(tensor_recipes(capability), std::back_inserter(recipes));
  try {
    compiler->compile({"kernel void broken() { no_such_name(); }"}, capability);
    ADD_FAILURE() << "a broken kernel built";
  } catch (const DeviceError& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "no_such_name", error.what());
  }
  for (const Recipe& recipe : recipes)
    EXPECT_NO_THROW(EXPECT_EQ(compiler->compile(recipe, capability).substr(1, 3), "ELF"))
        << recipe.options;
}

// Turing, Ampere, Hopper, and Blackwell for servers and for desktops.
INSTANTIATE_TEST_SUITE_P(For, Nvrtc,
                         testing::Values(std::pair{13, 75}, std::pair{13, 80}, std::pair{13, 90},
                                         std::pair{13, 100}, std::pair{13, 120},
                                         std::pair{12, 90}));

TEST(KernelFiles, AreAllAmongThoseThatNvrtcCompiles) {
  std::string compiled;
  for (const auto& recipes : {portable_recipes(), tensor_recipes(80), tensor_recipes(90)}) {
    for (const Recipe& recipe : recipes) compiled += recipe.source;
  }
  for (const auto& [path, content] : embedded_files())
    EXPECT_TRUE(!path.ends_with(".cl") || compiled.find(path) != std::string::npos) << path;
}

/// CUDA would compile one as a cast of its last element.
TEST(KernelFiles, HaveNoVectorLiteralOfOpenCl) {
  const std::regex literal(
      R"([^R]\((u?(char|short|int|long)[248]|float[248]|Four|Values|Totals|Results|Weights|Bits)\)\()");
  EXPECT_TRUE(std::regex_search("x = (int4)(1, 2, 3, 4);", literal));
  for (const auto& [path, content] : embedded_files())
    EXPECT_FALSE(std::regex_search(content.begin(), content.end(), literal)) << path;
}

}  // namespace
}  // namespace bitspike::detail::gpu
