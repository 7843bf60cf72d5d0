// A sum has the same tree for every size of work-group.

#include "bitspike/gpu/steps/numbers/paths.hpp"
#include "gpu_fixture.hpp"

namespace bitspike::detail::gpu {
namespace {

class GroupSize : public DeviceTest, public testing::WithParamInterface<int> {
 protected:
  void check_rows(i64 rows, i64 length) {
    SCOPED_TRACE(text(rows, " rows of ", length));
    const Sum step{rows, length, 1, Sum::Of::reals};
    check(*prepare_sum(target(), step, GetParam()), step, random.reals({rows, length}), 1);
  }
};

TEST_P(GroupSize, SumsEveryLength) {
  for (i64 length = 1; length <= 1100; ++length) check_rows(3, length);
}

TEST_P(GroupSize, SumsSeveralTiles) {
  for (const i64 length : {4095, 4096, 4097, 100'003}) check_rows(2, length);
  check_rows(2500, 5);
}

INSTANTIATE_TEST_SUITE_P(Of, GroupSize, testing::Values(1, 7, 64, 100, 255));

}  // namespace
}  // namespace bitspike::detail::gpu
