// Times Keyseat on a GPU, once each result has been checked against the CPU's, and prints a line of
// CSV for each case. summary.awk makes a short table of those.
//
//   gpu_bench [--untimed | --name] [PLUGIN_PATH]
//
// --untimed only checks, on small tables, and --name only says which GPU there is.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/gpu/grid.h"
#include "bench/gpu/sort_join.h"
#include "keyseat/kernel/hash.hpp"
#include "keyseat/sdk/device.hpp"

namespace keyseat::gpu_bench {
namespace {

using Size = std::pair<uint32_t, uint32_t>;

constexpr auto kSizes = std::to_array<Size>({{1'000, 1'000},
                                             {100'000, 1'000},
                                             {100'000, 100'000},
                                             {10'000'000, 1'000},
                                             {10'000'000, 100'000},
                                             {10'000'000, 10'000'000}});
constexpr auto kUntimedSizes = std::to_array<Size>({{700, 300}});
// libcudf's shared memory ends at 128 keys, and cuda_group's at 1,024.
constexpr auto kKeyCounts =
    std::to_array<uint32_t>({1, 4, 128, 129, 1024, 1025, 100'000, 10'000'000});
constexpr auto kUntimedKeyCounts = std::to_array<uint32_t>({4, 2000});
// By name, and as an expression.
constexpr auto kSummedTypes = std::to_array<std::pair<const char*, const char*>>(
    {{"int64", "x"},
     {"float64", "cast(x as double)"},
     {"decimal128", "cast(x as decimal(30, 2))"}});
constexpr int kRounds = 9;
constexpr uint32_t kParts = 64;
constexpr uint64_t kCopiedBytes = uint64_t{1} << 30;

uint64_t IntegerAt(const kst_type& type, const kst_column& column, int64_t row) {
  const int64_t at = column.offset + row;
  if (!IsValidAt(column, at)) return UINT64_MAX;
  if (type.width == 16) {
    return CombineHashes(Load<uint64_t>(column.values, 2 * at),
                         Load<uint64_t>(column.values, (2 * at) + 1));
  }
  return type.width == 4 ? Load<uint32_t>(column.values, at) : Load<uint64_t>(column.values, at);
}

// Of a host table of numbers. Unless `in_order`, any order of the rows gives the same.
uint64_t Digest(const Table& table, bool in_order) {
  const TypeList types = table.column_types();
  uint64_t digest = 0;
  for (const kst_batch& batch : table.Batches()) {
    for (uint32_t row = 0; row < batch.n_rows; ++row) {
      uint64_t hash = in_order ? digest : 0;
      for (size_t c = 0; c < types.size(); ++c) {
        hash = CombineHashes(hash + 1, IntegerAt(*types[c], batch.columns[c], row));
      }
      digest += hash;
    }
  }
  return digest;
}

// One side's rows, in both places.
struct Side {
  Table host;
  Table device;
};

class Benchmark {
 public:
  Benchmark(const Registry& registry, bool timed)
      : registry_(registry),
        timed_(timed),
        cpu_(registry, {.threads = 0}),
        gpu_(registry, {.device = KST_DEVICE_CUDA}) {}

  std::string DeviceName() const {
    const kst_device_info* info = nullptr;
    CallOrThrow(DeviceFunctions(gpu()).open, gpu().device_id, &info);
    if (timed_ && info->emulated != 0) throw std::runtime_error("an emulated GPU is never timed");
    return info->name;
  }

  void Run() const {
    std::printf("# %s\ncase,keys,left,right,rows,ms,spread\n", DeviceName().c_str());
    TimeCopy();
    const std::span<const Size> sizes = timed_ ? std::span<const Size>(kSizes) : kUntimedSizes;
    TimeOrder(sizes.back().first);
    for (const uint32_t n_keys :
         timed_ ? std::span<const uint32_t>(kKeyCounts) : kUntimedKeyCounts) {
      TimeSums(timed_ ? sizes.back().first : 2100, n_keys);
    }
    for (const Size& size : sizes) {
      const Ids left = LeftIds(size.first, size.second);
      const std::array right = {RightIds(size.second, false), RightIds(size.second, true)};
      for (const KeyStyle& style : KeyStyles()) TimeJoins(left, right, style);
    }
  }

 private:
  const kst_context& gpu() const { return *gpu_.get(); }

  Side Place(const Ids& ids, const KeyStyle& style, uint64_t side) const {
    Table host = KeyTable(registry_, ids, style, side);
    Table device = Upload(registry_, gpu_, host);
    return {std::move(host), std::move(device)};
  }

  static void Require(bool agrees, const std::string& label) {
    if (!agrees) throw std::runtime_error("the GPU's result differs from the CPU's: " + label);
  }
  void RequireSame(const Table& device, const Table& host, bool in_order,
                   const std::string& label) const {
    Require(Digest(Download(registry_, gpu_, device), in_order) == Digest(host, in_order), label);
  }

  // `run` returns once the device has finished. Checking has warmed it up.
  template <class Run>
  void Report(const std::string& label, uint64_t n_rows, const Run& run) const {
    std::printf("%s,%ju,", label.c_str(), uintmax_t{n_rows});
    if (timed_) {
      std::array<double, kRounds> times = {};
      for (double& milliseconds : times) {
        const auto start = std::chrono::steady_clock::now();
        run();
        milliseconds = (std::chrono::steady_clock::now() - start) /
                       std::chrono::duration<double, std::milli>(1);
      }
      std::ranges::sort(times);
      const double median = times[kRounds / 2];
      const double between_quartiles = times[kRounds * 3 / 4] - times[kRounds / 4];
      std::printf("%.4f,%.0f%%\n", median, 100 * between_quartiles / median);
    } else {
      std::printf(",\n");
    }
    std::fflush(stdout);
  }

  static std::string Label(const std::string& name, const std::string& keys, uint64_t n_left,
                           uint64_t n_right) {
    return name + "," + keys + "," + std::to_string(n_left) + "," + std::to_string(n_right);
  }

  // Its `rows` are the bytes read plus those written.
  void TimeCopy() const {
    const uint64_t size = timed_ ? kCopiedBytes : 4096;
    Buffer<char> memory(DataMemory(gpu()), 2 * size);
    FillBytes(gpu(), memory.data(), 0x5A, 2 * size);
    WaitForDevice(gpu());
    Report(Label("copy", "bytes", size, 0), 2 * size, [&] {
      CopyBytes(gpu(), memory.data(), memory.data() + size, size);
      WaitForDevice(gpu());
    });
  }

  void TimeOrder(uint32_t n_rows) const {
    const KeyStyle style = {64, true, false};
    const Side table = Place(RightIds(n_rows, false), style, 1);
    const Side keys = {table.host.Select({"key"}), table.device.Select({"key"})};

    const std::string sorting = Label("sort", style.Name(), n_rows, 0);
    const auto sort = [&] { return SortIndices(registry_, gpu_, keys.device); };
    const Side order = {SortIndices(registry_, cpu_, keys.host), sort()};
    RequireSame(order.device, order.host, true, sorting);
    Report(sorting, n_rows, sort);

    const std::string gathering = Label("gather", style.Name(), n_rows, 0);
    const auto gather = [&] { return TakeRows(registry_, gpu_, table.device, order.device); };
    RequireSame(gather(), TakeRows(registry_, cpu_, table.host, order.host), true, gathering);
    Report(gathering, n_rows, gather);

    const std::string partitioning = Label("partition", style.Name(), n_rows, kParts);
    const auto partition = [&] {
      return PartitionTable(registry_, gpu_, table.device, keys.device, {.n_parts = kParts});
    };
    const auto expected =
        PartitionTable(registry_, cpu_, table.host, keys.host, {.n_parts = kParts});
    const auto parts = partition();
    for (uint32_t part = 0; part < kParts; ++part) {
      RequireSame(parts[part], expected[part], true, partitioning);
    }
    Report(partitioning, n_rows, partition);
  }

  void TimeSums(uint32_t n_rows, uint32_t n_keys) const {
    const Table rows = SummedTable(registry_, n_rows, n_keys);
    const Aggregates total = {{"total", "sum(x)"}};
    for (const auto& [type, value] : kSummedTypes) {
      const Table host = ProjectColumns(registry_, cpu_, rows, {"key", "x"},
                                        {Expr::Parse("key"), Expr::Parse(value)});
      const Table device = Upload(registry_, gpu_, ConcatenateTables(registry_, cpu_, {&host}));
      const std::string label = Label("group", type, n_rows, n_keys);
      const Table expected = GroupBy(registry_, cpu_, host, {"key"}, total);
      const auto run = [&] { return GroupBy(registry_, gpu_, device, {"key"}, total); };
      RequireSame(run(), expected, false, label);
      Report(label, expected.row_count(), run);
    }
  }

  void TimeJoins(const Ids& left_ids, const std::array<Ids, 2>& right_ids,
                 const KeyStyle& style) const {
    const Side left = Place(left_ids, style, 0);
    const std::array rights = {Place(right_ids[0], style, 1), Place(right_ids[1], style, 1)};
    const JoinKeys on = {{"key"}, {"key"}};
    for (const JoinCase& join : kJoins) {
      const Side& right = rights[join.distinct ? 1 : 0];
      const JoinOptions options = join.options();
      const std::string label =
          Label(join.name, style.Name(), left_ids.size(), right_ids[0].size());
      const Table expected = JoinIndices(registry_, cpu_, left.host, right.host, on, options);
      const auto run = [&] {
        return JoinIndices(registry_, gpu_, left.device, right.device, on, options);
      };
      RequireSame(run(), expected, false, label);
      Report(label, expected.row_count(), run);
      if (&join == kJoins.data() && !style.nulls) TimeBaseline(left, right, style, expected);
    }
  }

  void TimeBaseline(const Side& left, const Side& right, const KeyStyle& style,
                    const Table& expected) const {
    const std::string label =
        Label("sort and search", style.Name(), left.host.row_count(), right.host.row_count());
    const kst_column left_keys = left.device.Batches().at(0).columns[0];
    const kst_column right_keys = right.device.Batches().at(0).columns[0];
    const auto run = [&] { return SortJoin(gpu(), left_keys, right_keys, style.bits); };
    const Pairs pairs = run();
    const size_t n = pairs.left.size();
    Ids rows(2 * n);
    DownloadBytes(gpu(), rows.data(), pairs.left.data(), n * sizeof(uint32_t));
    DownloadBytes(gpu(), rows.data() + n, pairs.right.data(), n * sizeof(uint32_t));
    uint64_t digest = 0;
    for (size_t i = 0; i < n; ++i)
      digest += CombineHashes(CombineHashes(1, rows[i]) + 1, rows[n + i]);
    Require(digest == Digest(expected, false), label);
    Report(label, n, run);
  }

  const Registry& registry_;
  bool timed_;
  Context cpu_;
  Context gpu_;
};

}  // namespace
}  // namespace keyseat::gpu_bench

int main(int argc, char** argv) {
  try {
    keyseat::Registry registry;
    std::string_view mode;
    for (const char* argument : std::span(argv + 1, argc - 1)) {
      if (argument == std::string_view("--untimed") || argument == std::string_view("--name")) {
        mode = argument;
      } else {
        registry.Load(argument);
      }
    }
    const keyseat::gpu_bench::Benchmark benchmark(registry, mode.empty());
    if (mode == "--name") {
      std::puts(benchmark.DeviceName().c_str());
    } else {
      benchmark.Run();
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gpu_bench: %s\n", error.what());
    return 1;
  }
}
