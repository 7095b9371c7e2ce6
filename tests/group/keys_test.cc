// cpu_group's "group" kernel against the reference plugin's, on seeded random streams of batches.
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "keyseat/kernel/hash.hpp"
#include "keyseat/keyseat.hpp"
#include "keyseat/plugin.hpp"
#include "tests/support/harness.h"

namespace keyseat::test::keys {
namespace {

using Options = std::vector<kst_option>;
using Numbers = std::vector<uint32_t>;

// It counts the bytes that it has handed out.
struct CountedHeap {
  CountedHeap() {
    allocator.state = this;
    allocator.allocate = [](void* state, size_t size, size_t alignment, void* /*stream*/) {
      static_cast<CountedHeap*>(state)->total += size;
      return operator new(size, std::align_val_t{alignment});
    };
    allocator.deallocate = [](void*, void* memory, size_t, size_t alignment, void*) {
      operator delete(memory, std::align_val_t{alignment});
    };
    context.allocator = &allocator;
  }

  kst_allocator allocator = internal::Sized<kst_allocator>();
  kst_context context = internal::Sized<kst_context>();
  uint64_t total = 0;
};

// The groups of each batch's rows, and then its new rows.
std::vector<Numbers> Assign(const kst_kernel* kernel, const kst_context& context,
                            const std::vector<kst_batch>& batches) {
  const auto& functions = *static_cast<const kst_group_functions*>(kst_kernel_functions(kernel));
  void* made = nullptr;
  CallOrThrow(functions.table_create, kst_kernel_state(kernel), &context, &made);
  const std::unique_ptr<void, void (*)(void*)> table(made, functions.table_destroy);
  std::vector<Numbers> results;
  for (const kst_batch& batch : batches) {
    Numbers groups(batch.n_rows);
    Numbers new_rows(batch.n_rows);
    kst_assignment out = {sizeof out, 0, groups.data(), new_rows.data()};
    CallOrThrow(functions.assign, made, &context, &batch, &out);
    new_rows.resize(out.n_new);
    results.push_back(std::move(groups));
    results.push_back(std::move(new_rows));
  }
  return results;
}

class Stream {
 public:
  explicit Stream(std::string signature) : signature_(std::move(signature)) {}

  OwnedBatch& Add(const std::vector<Values>& columns, Layout layout = {}, Numbers selection = {}) {
    selections_.push_back(std::move(selection));
    return batches_.emplace_back(TypeOf(signature_), columns, layout);
  }

  // Batches of one column, whose row i is value(i).
  void AddRows(uint32_t n, uint32_t batch_rows, const std::function<Value(int64_t)>& value) {
    for (uint32_t first = 0; first < n; first += batch_rows) {
      Values values;
      for (uint32_t i = first; i < std::min(n, first + batch_rows); ++i) values.push_back(value(i));
      Add({values});
    }
  }

  std::vector<kst_batch> batches() const {
    std::vector<kst_batch> views;
    views.reserve(batches_.size());
    for (size_t b = 0; b < batches_.size(); ++b) {
      views.push_back(selections_[b].empty() ? batches_[b].batch()
                                             : batches_[b].batch(selections_[b]));
    }
    return views;
  }

  std::vector<Numbers> Run(const char* plugin, const Options& options = {},
                           const kst_context& context = CountedHeap().context) const {
    return Assign(BindKernel(KST_OP_GROUP, {signature_}, plugin, options).get(), context,
                  batches());
  }

  void ExpectReference(const std::vector<Options>& ways) const {
    const std::vector<Numbers> expected = Run("reference");
    for (const Options& way : ways) {
      std::string shown;
      for (const kst_option& option : way) shown += std::string(option.key) + "=" + option.value;
      EXPECT_TRUE(Run("cpu_group", way) == expected) << signature_ << " " << shown;
    }
  }

  uint64_t BytesAllocated() const {
    CountedHeap heap;
    Run("cpu_group", {}, heap.context);
    return heap.total;
  }

 private:
  std::string signature_;
  std::vector<OwnedBatch> batches_;
  std::vector<Numbers> selections_;
};

std::vector<Options> EachShapeAndTarget() {
  std::vector<Options> ways = {{{"shape", "word"}}, {{"shape", "bytes"}}, {{"shape", "composed"}}};
  for (const std::string& target : SimdTargets()) ways.push_back({{"simd", target.c_str()}});
  return ways;
}

std::vector<Options> WithCollisions(std::vector<Options> ways) {
  for (size_t i = 0, n = ways.size(); i < n; ++i) {
    ways.push_back(ways[i]);
    ways.back().push_back({"collide", "1"});
  }
  return ways;
}

constexpr std::array kSignatures = {
    "(null?)",
    "(bool?)",
    "(int8?)",
    "(uint16?)",
    "(int32)",
    "(uint32?)",
    "(int64?)",
    "(uint64)",
    "(float16?)",
    "(float32?)",
    "(float64?)",
    "(decimal32(9, 1)?)",
    "(decimal128(38, 2)?)",
    "(decimal256(60, 3)?)",
    "(date32?, time64(us)?, timestamp(ns))",
    "(interval_month_day_nano?)",
    "(fixed_binary(3)?)",
    "(fixed_binary(21)?)",
    "(fixed_binary(70)?)",
    "(utf8?)",
    "(large_binary)",
    "(utf8_view?)",
    "(dictionary<int8, utf8?>?)",
    "(dictionary<uint16, utf8_view>?)",
    "(dictionary<int32, float64?>?)",
    "(dictionary<int64, int32?>?)",
    "(dictionary<int32, null?>?)",
    "(dictionary<int32, list<int8?>?>?)",
    "(dictionary<int32, struct<a: bool?, b: list<utf8>?>?>?)",
    "(dictionary<int32, dictionary<int32, utf8?>?>?)",
    "(dictionary<int32, utf8>, dictionary<int8, utf8?>?)",
    "(utf8?, utf8?)",
    "(bool?, null?, int8)",
    "(int64?, int64?, float64?, int16?)",
    "(utf8_view?, large_utf8, utf8?, int32?, int32, int64?)",
    "(struct<a: int8?, b: float32>?)",
    "(struct<a: utf8_view?, b: struct<c: bool, d: dictionary<int8, utf8>?>?>?, int32?)",
    "(list<int16?>?)",
    "(list<struct<a: list<utf8?>?>?>?, utf8?)",
    "(fixed_list<utf8?>(2)?, large_list_view<float32?>?)",
    R"((extension<utf8_view>("arrow.json")?))",
    R"((extension<fixed_binary(16)>("arrow.uuid")?, int8?))",
};

class GroupKeys : public testing::TestWithParam<const char*> {};

TEST_P(GroupKeys, EveryShapeAndTargetEqualsTheReference) {
  constexpr std::array kLengths = {1, 2, 15, 17, 64, 130, 511, 513, 1100};
  const TypeList types = Children(TypeOf(GetParam()));
  for (uint64_t seed = 0; seed < 6; ++seed) {
    std::mt19937_64 random(seed + std::hash<std::string>()(GetParam()));
    Stream stream(GetParam());
    for (size_t b = 0; b < 5; ++b) {
      const uint32_t n = kLengths[random() % kLengths.size()];
      std::vector<Values> columns;
      for (const kst_type* type : types) {
        const size_t distinct = 1 + (random() % (types.size() > 1 ? 4 : 90));
        columns.push_back(RandomValues(*type, n, random, kNullPatterns[random() % 5], distinct));
      }
      Numbers selection(random() % 3 == 0 ? kLengths[random() % kLengths.size()] : 0);
      for (uint32_t& row : selection) row = random() % n;
      OwnedBatch& batch = stream.Add(columns, kLayouts[random() % kLayouts.size()], selection);
      for (kst_column& column : batch.columns) {
        if (random() % 8 != 0) continue;
        column.flags |= KST_COLUMN_CONSTANT;
        column.length = 1;
      }
    }
    stream.ExpectReference(seed < 2 ? WithCollisions(EachShapeAndTarget()) : EachShapeAndTarget());
  }
}

INSTANTIATE_TEST_SUITE_P(Types, GroupKeys, testing::ValuesIn(kSignatures));

int64_t Scattered(int64_t i) { return static_cast<int64_t>(Mix(i)); }

// Large enough for prefetching, for many doublings, and for buckets that overflow.
TEST(GroupKeysAtScale, EveryRowItsOwnGroupAndThenHalfOfThemAgain) {
  constexpr uint32_t kGroups = 90'000;
  const std::vector<std::pair<const char*, std::function<Value(int64_t)>>> kinds = {
      {"(int64)", [](int64_t i) { return Scattered(i); }},
      {"(int32)", [](int64_t i) { return -7 * i; }},
      {"(utf8)", [](int64_t i) { return std::to_string(i * i * i); }},
  };
  for (const auto& [signature, value] : kinds) {
    Stream stream(signature);
    stream.AddRows(3 * kGroups / 2, 30'000, [&](int64_t i) { return value((i * 7) % kGroups); });
    stream.ExpectReference(EachShapeAndTarget());
  }
}

TEST(GroupKeysAtScale, OneHotGroupAndRuns) {
  for (const int64_t run : {1, 3, 40, 700}) {
    Stream numbers("(int64?)");
    Stream texts("(utf8_view?)");
    const auto key = [=](int64_t i) {
      return Mix(i / run) % 3 == 0 ? Scattered(i / run % 900) : 5;
    };
    numbers.AddRows(5000, 2048, [&](int64_t i) { return key(i) % 7 == 0 ? kNull : key(i); });
    // These differ only in their second word.
    texts.AddRows(5000, 2048, [&](int64_t i) { return "constant" + std::to_string(key(i) % 999); });
    numbers.ExpectReference(EachShapeAndTarget());
    texts.ExpectReference(EachShapeAndTarget());
  }
}

TEST(GroupKeysChangeShape, StringsGrowByAByteInEachBatch) {
  for (const char* signature : {"(binary?)", "(large_binary?)", "(binary_view?)"}) {
    Stream stream(signature);
    Values values = {kNull, ""};
    for (size_t size = 1; size < 45; ++size) {
      // Zeros are also a word's padding, and the others differ only in one byte.
      values.emplace_back(std::string(size, '\0'));
      for (const size_t at : {size_t{0}, size / 2, size - 1}) {
        values.emplace_back(std::string(size, '\xFF').replace(at, 1, "a"));
      }
      stream.Add({values}, kLayouts[size % kLayouts.size()]);
    }
    stream.ExpectReference(EachShapeAndTarget());
  }
}

TEST(GroupKeysChangeShape, RangesWidenBothWaysAndNullsComeLate) {
  std::mt19937_64 random(1);
  Stream stream("(int64?, int64, int32?)");
  std::vector<Values> columns(3);
  for (int bits = 0; bits < 64; ++bits) {
    for (size_t i = 0; i < 12; ++i) {
      const auto number = static_cast<int64_t>(random() & LowBits(bits));
      columns[0].push_back(bits > 20 && i == 3 ? kNull : bits % 2 == 0 ? number : -number - 1);
      columns[1].emplace_back(INT64_MAX - (number >> 3));
      columns[2].push_back(bits > 50 && i == 4 ? kNull : INT32_MIN + (number >> 32));
    }
    stream.Add(columns);
  }
  stream.ExpectReference(EachShapeAndTarget());
}

TEST(GroupKeysChangeShape, AHashTableBecomesAnArrayAndThenAHashTableAgain) {
  Stream stream("(int32?)");
  stream.AddRows(30'000, 2048, [](int64_t i) {
    if (i == 25'000) return Value(INT32_MAX);
    return i % 20 == 0 ? kNull : Value(Mix(i % 20'000) % 100'000);
  });
  stream.ExpectReference(EachShapeAndTarget());
}

// Each batch of one row would otherwise make a new table of all the groups.
TEST(GroupKeysChangeShape, WideningValuesRebuildTheTableOnlyAFewTimes) {
  Stream stream("(int64)");
  stream.AddRows(30'000, 30'000, [](int64_t i) { return i; });
  const uint64_t at_first = stream.BytesAllocated();
  stream.AddRows(48, 1, [](int64_t i) { return int64_t{1} << (15 + i); });
  EXPECT_LT(stream.BytesAllocated(), 6 * at_first);

  Stream wide("(int64, int64, int64, int64)");
  std::vector<Values> columns(4);
  for (int64_t i = 0; i < 30'000; ++i) {
    for (Values& column : columns) column.emplace_back(i);
  }
  wide.Add(columns);
  const uint64_t wide_at_first = wide.BytesAllocated();
  for (int bits = 15; bits < 63; ++bits) {
    for (size_t c = 0; c < 4; ++c) {
      columns.assign(4, {0});
      columns[c] = {int64_t{1} << bits};
      wide.Add(columns);
    }
  }
  EXPECT_LT(wide.BytesAllocated(), 12 * wide_at_first);
  wide.ExpectReference({{}});
}

TEST(GroupKeysOfDictionaries, OnlyTheEntriesInUseCostAnything) {
  Values entries;
  for (int i = 0; i < 50'000; ++i) entries.emplace_back("entry " + std::to_string(i));
  entries.push_back(kNull);
  Stream stream("(dictionary<int32, utf8>?)");
  stream.Add({entries}, {}, {49'999, 3, 50'000, 3, 17});
  EXPECT_LT(stream.BytesAllocated(), 50'000);
  stream.ExpectReference(EachShapeAndTarget());
}

TEST(GroupKeysOfDictionaries, EntriesMayChangeInTheSameMemory) {
  const std::string signature = "(dictionary<int32, int64>)";
  const OwnedBatch batch(TypeOf(signature), {{10, 20, 10}}, {0, Placement::kAligned});
  const Registry registry;
  GroupTable table(registry, {}, TypeOf(signature), {"cpu_group"});
  Numbers groups(3);
  table.Assign({}, batch.batch(), groups);
  auto* entries = static_cast<int64_t*>(const_cast<void*>(batch.columns[0].children[0].values));
  std::swap(entries[0], entries[1]);
  table.Assign({}, batch.batch(), groups);
  EXPECT_EQ(groups, (Numbers{1, 0, 1}));
}

TEST(GroupKeysFailures, EachRefusalFreesAllMemory) {
  const std::string signature = "(utf8?, dictionary<int8, int64>, list<int8>?)";
  std::mt19937_64 random(2);
  Stream stream(signature);
  for (const size_t distinct : {2, 40}) {
    std::vector<Values> columns;
    for (const kst_type* type : Children(TypeOf(signature))) {
      columns.push_back(RandomValues(*type, 600, random, Nulls::kFew, distinct));
    }
    stream.Add(columns);
  }
  const auto run = [&](const kst_context& context) { stream.Run("cpu_group", {}, context); };
  EXPECT_GT(InjectFailures(run).refusals, 10);
  EXPECT_EQ(samples::WatchMemory(run), "");
}

const std::string kCaseless = "extension<utf8>(\"example.caseless\")";

// It knows no option, and is given no null. Its hash is only the text's size.
struct Caseless {
  explicit Caseless(const Binding& /*binding*/) {}

  static std::string Lowered(const kst_batch& batch, uint32_t i) {
    const kst_column& column = batch.columns[0];
    std::string text(BytesAt<BytesLayout::kOffsets32>(column, PositionOf(column, RowAt(batch, i))));
    for (char& letter : text) letter = static_cast<char>(std::tolower(letter));
    return text;
  }
  static void Hash(const kst_context& /*context*/, const kst_batch& keys, void* hashes) {
    for (uint32_t i = 0; i < keys.n_rows; ++i) Store<uint64_t>(hashes, i, Lowered(keys, i).size());
  }
  static void Equal(const kst_context& /*context*/, const kst_batch& left, const kst_batch& right,
                    uint8_t* bits) {
    std::fill_n(bits, BitmapBytes(left.n_rows), 0);
    for (uint32_t i = 0; i < left.n_rows; ++i) {
      SetBit(bits, i, Lowered(left, i) == Lowered(right, i));
    }
  }
};

KEYSEAT_STATIC_PLUGIN(caseless_keys_init, plugin, "caseless", "1", "Text without case") {
  plugin.Add<HashOperation<Caseless>>({.name = "hash", .pattern = "(" + kCaseless + "?)"});
  plugin.Add<EqualOperation<Caseless>>({.name = "equal", .pattern = "(" + kCaseless + "?)"});
}

TEST(GroupKeysOfPlugins, ThePluginDecidesWhatIsEqual) {
  const Registry registry;
  const auto bind = [&](const std::string& signature) {
    return GroupTable(registry, {}, TypeOf(signature), {"cpu_group"});
  };
  EXPECT_EQ(ErrorFrom([&] { bind("(" + kCaseless + ")"); }).code(), KST_UNSUPPORTED);
  CallOrThrow(kst_registry_load_static, registry.get(), caseless_keys_init);

  const std::vector<std::pair<Values, Numbers>> batches = {
      {{"Ab", "cd", kNull, "aB", "xy"}, {0, 1, 2, 0, 3}},
      {{"XY", "fg", "CD", kNull, "ab", ""}, {3, 4, 1, 2, 0, 5}}};
  for (const std::string& signature : {"(" + kCaseless + "?)", "(" + kCaseless + "?, int8)",
                                       "(dictionary<int8, " + kCaseless + ">?)"}) {
    GroupTable table = bind(signature);
    for (const auto& [texts, expected] : batches) {
      std::vector<Values> columns = {texts};
      columns.resize(TypeOf(signature).n_children, Values(texts.size(), 7));
      Numbers groups(texts.size());
      table.Assign({}, OwnedBatch(TypeOf(signature), columns).batch(), groups);
      EXPECT_EQ(groups, expected) << signature;
    }
  }
}

}  // namespace
}  // namespace keyseat::test::keys
