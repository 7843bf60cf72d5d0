// Building programs, and keeping them on disk.

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <thread>

#include "bitspike/core/error.hpp"
#include "bitspike/gpu/backends.hpp"
#include "bitspike/gpu/driver/program.hpp"
#include "support.hpp"

namespace bitspike::detail::gpu {
namespace {

namespace fs = std::filesystem;

std::string content_of(const fs::path& path) {
  return text(std::ifstream(path, std::ios::binary).rdbuf());
}
void write(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

class Cache : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path root = fs::path(testing::TempDir()) / text("bitspike-", std::random_device()());
  const fs::path folder = root / "bitspike";
  const ProgramCache cache{folder};
  const std::string binary{"a\0\xFF\nb", 5};
};

TEST_F(Cache, ReturnsWhatWasStoredUnderTheSameKeyOnly) {
  EXPECT_EQ(cache.load("key"), std::nullopt);
  cache.store("key", binary);
  EXPECT_EQ(ProgramCache(folder).load("key"), binary);
  EXPECT_EQ(cache.load("key "), std::nullopt);

  const fs::path entry = entries().at(0);
  cache.store("other", "another binary");
  for (const fs::path& path : entries()) write(path, content_of(entry));
  EXPECT_EQ(cache.load("other"), std::nullopt);
}

TEST_F(Cache, IgnoresEveryTruncationAndEveryChangedByte) {
  cache.store("key", binary);
  const fs::path entry = entries().at(0);
  const std::string whole = content_of(entry);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    write(entry, whole.substr(0, at));
    EXPECT_EQ(cache.load("key"), std::nullopt) << "cut at " << at;
    std::string changed = whole;
    changed[at] ^= 4;
    write(entry, changed);
    EXPECT_EQ(cache.load("key"), std::nullopt) << "changed at " << at;
  }
}

TEST_F(Cache, AFolderThatCannotBeMadeIsNoError) {
  fs::create_directories(root);
  write(folder, "a file in the way");
  cache.store("key", binary);
  EXPECT_EQ(cache.load("key"), std::nullopt);
}

TEST_F(Cache, RacingWritersAlwaysLeaveAWholeEntry) {
  const std::string binaries[] = {std::string(100'000, 'a'), std::string(70'000, 'b')};
  const auto race = [&](int which) {
    for (int round = 0; round < 30; ++round) {
      ProgramCache(folder).store("key", binaries[which]);
      const auto found = cache.load("key");
      EXPECT_TRUE(found == binaries[0] || found == binaries[1]);
    }
  };
  std::thread other(race, 1);
  race(0);
  other.join();
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Cache, LiesUnderTheCacheHomeOrElseTheHome) {
  const auto store_and_exit = [&] {
    setenv("HOME", root.c_str(), 1);
    setenv("XDG_CACHE_HOME", root.c_str(), 1);
    ProgramCache::of_user().store("key", "first");
    unsetenv("XDG_CACHE_HOME");
    ProgramCache::of_user().store("key", "second");
    _exit(0);
  };
  EXPECT_EXIT(store_and_exit(), testing::ExitedWithCode(0), "");
  EXPECT_EQ(cache.load("key"), "first");
  EXPECT_EQ(ProgramCache(root / ".cache" / "bitspike").load("key"), "second");
}

class Programs : public Cache {
 protected:
  void SetUp() override {
    if (tested_hardware() == nullptr) GTEST_SKIP() << listed(survey().problems);
    hardware = *tested_hardware();
    driver = hardware.open();
  }

  /// Throws unless the program has a kernel of that name.
  void build(const Recipe& recipe, const std::string& name = "first") const {
    build_program(*driver, hardware, recipe, cache)->function(name);
  }

  const std::string source = "kernel void NAME(global int* out) { *out = 1; }";
  Hardware hardware{};
  std::unique_ptr<Driver> driver;
};

TEST_F(Programs, AreReusedUnlessDeviceDriverSourceOrOptionsDiffer) {
  build({source, "-DNAME=first"});
  const fs::path entry = entries().at(0);
  fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(1));
  const auto written = fs::last_write_time(entry);
  build({source, "-DNAME=first"});
  EXPECT_EQ(fs::last_write_time(entry), written);

  build({source, "-DNAME=second"}, "second");
  build({source + "\n", "-DNAME=first"});
  for (std::string* changed : {&hardware.driver, &hardware.model}) {
    *changed += " and a half";
    build({source, "-DNAME=first"});
  }
  EXPECT_EQ(entries().size(), 5);
}

TEST_F(Programs, ADamagedEntryIsRebuilt) {
  build({source, "-DNAME=first"});
  const fs::path entry = entries().at(0);
  fs::resize_file(entry, 100);
  build({source, "-DNAME=first"});
  EXPECT_GT(fs::file_size(entry), 100);
}

TEST_F(Programs, AFailedBuildGivesTheCompilersWords) {
  try {
    build({"kernel void broken(global int* out) { *out = no_such_name; }"});
    FAIL() << "it built";
  } catch (const DeviceError& error) {
    EXPECT_NE(std::string(error.what()).find("no_such_name"), std::string::npos) << error.what();
  }
  EXPECT_FALSE(fs::exists(folder));
}

}  // namespace
}  // namespace bitspike::detail::gpu
