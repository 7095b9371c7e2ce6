// Finding the files that a path stands for.
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "keyseat/keyseat.hpp"
#include "tests/parquet/writer.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace {

namespace fs = std::filesystem;

// No file is found, so only the walk itself can notice.
TEST(ParquetPaths, AWalkThroughFoldersCanBeCancelled) {
  const fs::path top = fs::path(testing::TempDir()) / ("keyseat-walk-" + std::to_string(getpid()));
  fs::create_directories(top / "a" / "b");
  for (const fs::path& path : {top, top / "**" / "*.parquet"}) {
    for (int cancelled : {0, 1}) {
      kst_context context = {};
      context.struct_size = sizeof context;
      context.is_cancelled = [](void* flag) { return *static_cast<int*>(flag); };
      context.cancel_state = &cancelled;
      const char* name = path.c_str();
      kst_parquet* file = nullptr;
      kst_error error;
      EXPECT_EQ(kst_parquet_open_paths(BundledRegistry(), &context, &name, 1, &file, &error),
                cancelled != 0 ? KST_CANCELLED : KST_IO)
          << path;
    }
  }
  fs::remove_all(top);
}

TEST(ParquetPaths, AColumnIsFoundInAnyFileOrFolderEvenIfItCannotBeRead) {
  const fs::path top = fs::path(testing::TempDir()) / ("keyseat-names-" + std::to_string(getpid()));
  fs::create_directories(top / "year=2024");
  std::ofstream(top / "a") << FileSpec{{{"first", kInt32, {}}}, {}}.Bytes();
  std::ofstream(top / "year=2024" / "b") << FileSpec{{{"no length", kFixedLength, {}}}, {}}.Bytes();
  const char* path = top.c_str();
  kst_parquet* file = nullptr;
  CallOrThrow(kst_parquet_open_paths, BundledRegistry(), nullptr, &path, 1, &file);
  uint64_t n_names = 0;
  for (const char* name : {"first", "no length", "year"}) {
    EXPECT_EQ(kst_parquet_has_column(file, name), 1) << name;
    EXPECT_STREQ(kst_parquet_column_name(file, n_names++), name);
  }
  EXPECT_EQ(kst_parquet_column_name(file, n_names), nullptr);
  EXPECT_EQ(kst_parquet_has_column(file, "absent"), 0);
  EXPECT_EQ(kst_parquet_has_column(file, nullptr), 0);
  kst_parquet_free(file);
  fs::remove_all(top);
}

TEST(ParquetPaths, AReadThatNeedsAnUnopenedFileIsRefused) {
  const fs::path top = fs::path(testing::TempDir()) / ("keyseat-years-" + std::to_string(getpid()));
  for (const char* folder : {"year=2022", "year=2023", "year=2024"}) {
    fs::create_directories(top / folder);
    std::ofstream(top / folder / "a")
        << FileSpec{{{"n", kInt32, {DataPage({1}, kPlain, Raw(9))}}}, {1}}.Bytes();
  }
  const Registry registry;
  const std::vector paths = {top.string()};
  const auto files = ParquetFile::OpenPaths(registry, nullptr, paths, {.where = "year != 2023"});
  EXPECT_EQ(files.Read(nullptr, {.where = "year != 2023"}).row_count(), 2);
  EXPECT_EQ(files.Read(nullptr, {.where = "n = 9 and year = 2024"}).row_count(), 1);
  for (const char* where : {"", "n = 9", "year > 2022"}) {
    EXPECT_EQ(ErrorFrom([&] { files.Read(nullptr, {.where = where}); }).code(), KST_INVALID)
        << where;
  }
  fs::remove_all(top);
}

}  // namespace
}  // namespace keyseat::test
