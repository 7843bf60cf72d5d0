// The CPU's paths for long streams and for many weights.

#include <set>
#include <thread>

#include "bitspike/core/steps/filter_parts.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps/streams/line_conv.hpp"
#include "bitspike/cpu/steps/streams/table_choice.hpp"
#include "long_and_large.hpp"

namespace bitspike::detail {
namespace {

class CpuGrowth : public Steps {
 protected:
  ~CpuGrowth() override { set_threads(usual_threads_); }

 private:
  int usual_threads_ = threads();
};

TEST_P(CpuGrowth, EveryTableOnOfferGivesTheCounts) {
  const cpu::Isa* isa = cpu::isa_of(backend());
  if (isa == nullptr) GTEST_SKIP() << "the specification has no tables";
  std::set<std::string> kinds;
  for_each_long_layer(random, [&](const StochasticConv& step, const Operand& inputs, i64 samples) {
    set_threads(random.between(1, 9));
    const Outcome expected = run_step(cpu::scalar_backend(), step, {inputs}, samples);
    for (const cpu::TableOffer& offer : cpu::table_offers(*isa, step)) {
      // Of the longest streams' large cascades, one is enough.
      if (step.input_source.length > 5000 && offer.kind > "cascade of 5" && offer.kind < "d")
        continue;
      SCOPED_TRACE(offer.kind);
      kinds.insert(offer.kind);
      // A high cost makes threads divide the work of one sample.
      const auto kernel = offer.make(coin() ? 1 : 0);
      expect_same(run_kernel(*kernel, *backend().queue(), {inputs}, samples, {}), expected);
    }
  });
  for (const char* kind : {"by weight", "by rows", "shuffled", "by level", "spaced", "spaced, wide",
                           "cascade of 2", "cascade of 5"}) {
    EXPECT_TRUE(kinds.contains(kind)) << kind;
  }
}

TEST_P(CpuGrowth, GeneratedWeightsWholeAndInParts) {
  for_each_generated_layer(random, [&](const GateConv& step, const Operand& inputs, i64 samples,
                                       const Outcome& expected) {
    set_threads(random.between(1, 3));
    expect_same(run_step(backend(), step, {inputs}, samples), expected);
    const auto kernel = cpu::prepare_in_parts(backend(), step, 1);
    expect_same(run_kernel(*kernel, *backend().queue(), {inputs}, samples, {}), expected);
    const cpu::Isa* isa = cpu::isa_of(backend());
    if (isa == nullptr || !cpu::line_cost(*isa, step, true)) return;
    const cpu::WeightMaker maker(isa, step);
    const auto lines = cpu::drive_by_lines(*isa, step, {&maker, FilterPart::all(step.shape)});
    expect_same(run_kernel(*lines, *backend().queue(), {inputs}, samples, {}), expected);
  });
}

INSTANTIATE_TEST_SUITE_P(On, CpuGrowth, testing::ValuesIn(cpu::backends()), backend_label);

TEST(Budgets, HaveRoomAgainWhenAKernelEndsOrIsNotMade) {
  constexpr i64 mebibyte = 1 << 20;
  Budget budget;
  const auto make = [] { return cpu::scalar_backend().prepare(Activation{1, activation_relu}); };
  auto first = budget.keep(6 * mebibyte, 10 * mebibyte, make);
  EXPECT_NE(first, nullptr);
  EXPECT_EQ(budget.keep(5 * mebibyte, 10 * mebibyte, make), nullptr);
  EXPECT_NE(budget.keep(mebibyte, 0, make), nullptr);
  const auto stopped = []() -> std::unique_ptr<Kernel> { throw std::runtime_error("stopped"); };
  EXPECT_THROW(budget.keep(4 * mebibyte, 10 * mebibyte, stopped), std::runtime_error);
  first.reset();
  EXPECT_NE(budget.keep(10 * mebibyte, 10 * mebibyte, make), nullptr);
}

TEST(Ranges, OfLongWorkStopAtAHeartbeat) {
  const int usual = threads();
  set_threads(1);
  i64 done = 0;
  const Heartbeat heartbeat([] { throw std::runtime_error("stopped"); });
  const auto slow = [&](Range some) {
    done += some.count;
    std::this_thread::sleep_for(std::chrono::milliseconds(110));
  };
  EXPECT_THROW(parallel_ranges(1000, 1e-3, slow), std::runtime_error);
  EXPECT_LE(done, 20);
  set_threads(usual);
}

}  // namespace
}  // namespace bitspike::detail
