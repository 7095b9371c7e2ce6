// cuda_group against reference, on an emulated GPU: what the conformance suite is too small to
// reach, and how often it waits and how much it holds.
#include "keyseat/abi/group.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "hosts/samples/mirror.h"
#include "hosts/samples/requests.h"
#include "keyseat/sdk/output.hpp"
#include "tests/emulator/control.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace {

using Numbers = std::vector<uint32_t>;

const Registry& Plugins() {
  static const Registry* const registry = [] {
    auto* made = new Registry;
    made->Load(KEYSEAT_EMULATED_PLUGINS);
    return made;
  }();
  return *registry;
}

// A kernel's table or states, on one device.
template <class Functions>
class KernelObject {
 public:
  uint64_t waits = 0;  // of the last call

 protected:
  template <class Create>
  KernelObject(kst_device device, const samples::Request& request, Create Functions::* create,
               void (*Functions::*destroy)(void*))
      : kernel_(samples::Bind(Plugins(), request,
                              device == KST_DEVICE_CPU ? "reference" : "cuda_group", device)),
        context_(ContextOn(device)),
        mirror_(context_),
        object_(nullptr, functions().*destroy) {
    void* object = nullptr;
    CallOrThrow(functions().*create, samples::StateOf(kernel_), &context_, &object);
    object_.reset(object);
  }

  const Functions& functions() const { return samples::FunctionsOf<Functions>(kernel_); }

  template <class Function, class... Arguments>
  void Call(Function Functions::* function, Arguments... arguments) {
    const uint64_t before = emulator_synchronizations();
    CallOrThrow(functions().*function, object_.get(), &context_, arguments...);
    waits = emulator_synchronizations() - before;
    mirror_.Pull();
  }

  uint32_t* NewNumbers(const Numbers& numbers) {
    auto* copy = reinterpret_cast<uint32_t*>(arena_.Allocate(numbers.size() * sizeof(uint32_t)));
    std::ranges::copy(numbers, copy);
    return copy;
  }

  static kst_context ContextOn(kst_device device) {
    if (device != KST_DEVICE_CPU) return samples::OpenGpu(Plugins()).context;
    auto context = internal::Sized<kst_context>();
    context.allocator = &Plugins().allocator();
    return context;
  }

  Kernel kernel_;
  kst_context context_;
  samples::Arena arena_{Placement::kGuarded};
  samples::Mirror mirror_;
  std::unique_ptr<void, void (*)(void*)> object_;
};

class Index : public KernelObject<kst_group_functions> {
 public:
  Index(kst_device device, const std::string& signature, const samples::Options& options = {})
      : KernelObject(device, {KST_OP_GROUP, {signature}, options},
                     &kst_group_functions::table_create, &kst_group_functions::table_destroy) {}

  // Each row's group, and then the first row of each new group.
  Numbers Assign(kst_batch keys, const Numbers& selection = {}) {
    if (!selection.empty()) {
      keys.selection = NewNumbers(selection);
      keys.n_rows = selection.size();
    }
    uint32_t* groups = NewNumbers(Numbers(keys.n_rows));
    uint32_t* new_rows = NewNumbers(Numbers(keys.n_rows));
    kst_assignment out = {sizeof out, 0, mirror_.OnDevice(groups), mirror_.OnDevice(new_rows)};
    const kst_batch* on_device = mirror_.OnDevice(&keys);
    const uint64_t bytes_before = emulator_live_bytes();
    Call(&kst_group_functions::assign, on_device, &out);
    bytes += static_cast<int64_t>(emulator_live_bytes() - bytes_before);
    Numbers numbers(groups, groups + keys.n_rows);
    numbers.insert(numbers.end(), new_rows, new_rows + out.n_new);
    return numbers;
  }

  int64_t bytes = 0;  // that it holds on the device
};

class States : public KernelObject<kst_aggregate_functions> {
 public:
  States(kst_device device, const std::string& function, const std::string& signature)
      : KernelObject(device, {KST_OP_AGGREGATE, {signature}, {{"function", function}}},
                     &kst_aggregate_functions::states_create,
                     &kst_aggregate_functions::states_destroy),
        signature_(signature) {}

  // With no `groups`, all rows are in group 0.
  void Update(const Values& values, const Numbers& groups = {}, uint32_t n_groups = 1,
              Layout layout = {}) {
    const OwnedBatch rows(TypeOf(signature_), {values}, layout);
    const kst_batch batch = rows.batch();
    const kst_grouped_rows grouped = {
        sizeof grouped, n_groups,
        groups.empty() ? nullptr : mirror_.OnDevice<const uint32_t>(NewNumbers(groups))};
    Call(&kst_aggregate_functions::update, mirror_.OnDevice(&batch), &grouped);
  }

  // A failure gives its message.
  Values Finish(uint32_t n_groups = 1) {
    const kst_type& type = *functions().result_type(samples::StateOf(kernel_));
    Output out(DataMemory(context_), type);
    const Error error =
        ErrorFrom([&] { Call(&kst_aggregate_functions::finish, 0U, n_groups, out.get()); });
    if (error.code() != KST_OK) return {error.what()};
    return samples::ReadOutput(type, mirror_.Fetch(*out, arena_));
  }

 private:
  std::string signature_;
};

Value ResultOf(const std::string& function, const std::string& signature, const Values& values) {
  States states(KST_DEVICE_CUDA, function, signature);
  states.Update(values);
  return states.Finish()[0];
}

Values Sequence(uint32_t first, uint32_t n) {
  Values values;
  for (uint32_t i = 0; i < n; ++i) values.emplace_back(first + i);
  return values;
}

class CudaGroup : public testing::Test {
 protected:
  void TearDown() override { EXPECT_STREQ(emulator_fault(), ""); }

  Numbers Draw(size_t n, uint32_t end) {
    Numbers numbers(n);
    for (uint32_t& number : numbers) number = random_() % end;
    return numbers;
  }

  OwnedBatch DrawKeys(const std::string& signature, size_t n, size_t distinct, Layout layout) {
    std::vector<Values> columns;
    for (const kst_type* type : Children(TypeOf(signature))) {
      columns.push_back(RandomValues(*type, n, random_, Nulls::kFew, distinct));
    }
    return {TypeOf(signature), columns, layout};
  }

  std::mt19937_64 random_{17};
};

TEST_F(CudaGroup, NumbersKeysOfEveryShapeAcrossWarpsBlocksAndBatches) {
  for (const std::string signature :
       {"(int32?)", "(float64?)", "(decimal128(30, 2)?)", "(int64?, bool?)", "(utf8_view?)",
        "(dictionary<int16, utf8?>?)", "(utf8?, struct<a: bool?, b: int16>?)"}) {
    Index gpu(KST_DEVICE_CUDA, signature);
    Index plain(KST_DEVICE_CPU, signature);
    for (const uint32_t n : {1, 31, 32, 33, 256, 257, 1100}) {
      const OwnedBatch keys = DrawKeys(signature, n, 2 + (n / 3), kLayouts[n % 3]);
      const Numbers selection = n % 2 == 0 ? Draw(n + 40, n) : Numbers();
      ASSERT_EQ(gpu.Assign(keys.batch(), selection), plain.Assign(keys.batch(), selection))
          << signature << ", " << n << " rows";
    }
  }
}

TEST_F(CudaGroup, TellsCollidingKeysApartWhileTheTableGrows) {
  for (const std::string shape : {"word", "bytes", "composed"}) {
    const std::string signature = shape == "word" ? "(int64?)" : "(dictionary<int32, utf8>?)";
    Index gpu(KST_DEVICE_CUDA, signature, {{"shape", shape}, {"collide", "1"}});
    Index plain(KST_DEVICE_CPU, signature);
    for (const size_t distinct : {2, 12, 20}) {
      const OwnedBatch keys = DrawKeys(signature, 300, distinct, {});
      ASSERT_EQ(gpu.Assign(keys.batch()), plain.Assign(keys.batch())) << shape << distinct;
    }
    EXPECT_EQ(gpu.waits > 10, shape != "word") << "a round for each key with the same hash";
  }
}

TEST_F(CudaGroup, WaitsOnceAndHoldsLittleForAHotKeyInManyRows) {
  constexpr uint32_t kRows = 150'000;
  const OwnedBatch keys(TypeOf("(int64)"), {{7, -1, 1 << 30}});
  Numbers selection(kRows);
  selection[kRows / 2] = 2;
  selection.back() = 1;
  Index gpu(KST_DEVICE_CUDA, "(int64)");
  EXPECT_EQ(gpu.Assign(keys.batch(), selection),
            Index(KST_DEVICE_CPU, "(int64)").Assign(keys.batch(), selection));
  EXPECT_EQ(gpu.waits, 1);
  EXPECT_LT(gpu.bytes, 2'200'000);  // slots for every row would take twice as much
}

TEST_F(CudaGroup, TriesAgainWhenABatchHasMoreKeysThanThereIsRoomFor) {
  Values values = Sequence(0, 70'000);
  values[3] = values[69'000] = kNull;
  Index gpu(KST_DEVICE_CUDA, "(int32?)");
  Index plain(KST_DEVICE_CPU, "(int32?)");
  const OwnedBatch keys(TypeOf("(int32?)"), {values});
  EXPECT_EQ(gpu.Assign(keys.batch()), plain.Assign(keys.batch()));
  EXPECT_EQ(gpu.waits, 2);
  const Numbers again = {69'999, 69'000, 0, 40'000};
  EXPECT_EQ(gpu.Assign(keys.batch(), again), plain.Assign(keys.batch(), again));
  EXPECT_EQ(gpu.waits, 1);
}

TEST_F(CudaGroup, WaitsAgainOnlyToStoreNewStrings) {
  const std::string start(1000, 'x');
  const Values texts = {start + "a", start + "b", kNull, "", start + "a", "b" + start};
  for (const std::string shape : {"bytes", "composed"}) {
    const OwnedBatch keys(TypeOf("(utf8?)"), {texts});
    Index gpu(KST_DEVICE_CUDA, "(utf8?)", {{"shape", shape}});
    EXPECT_EQ(gpu.Assign(keys.batch()), Numbers({0, 1, 2, 3, 0, 4, 0, 1, 2, 3, 5}));
    EXPECT_EQ(gpu.waits, 2);
    EXPECT_EQ(gpu.Assign(keys.batch()), Numbers({0, 1, 2, 3, 0, 4}));
    EXPECT_EQ(gpu.waits, 1);
  }
}

// Shared memory holds 1,024 groups, or 512 of a decimal256's sum.
TEST_F(CudaGroup, AggregatesOnBothSidesOfWhatSharedMemoryHolds) {
  const std::vector<std::pair<std::string, std::string>> calls = {
      {"count", "(utf8?)"},           {"sum", "(int32?)"}, {"sum", "(decimal128(30, 2)?)"},
      {"sum", "(decimal256(60, 0))"}, {"min", "(int64?)"}, {"max", "(decimal128(30, 2)?)"}};
  for (const auto& [function, signature] : calls) {
    const uint32_t n_shared = signature == "(decimal256(60, 0))" ? 512 : 1024;
    States gpu(KST_DEVICE_CUDA, function, signature);
    States plain(KST_DEVICE_CPU, function, signature);
    for (const uint32_t n_groups : {1U, 2U, n_shared, n_shared + 1, 5000U}) {
      // Two blocks, and a last warp that is not full. The last group is a hot one.
      Numbers groups = Draw(2100, n_groups);
      for (size_t i = 0; i < groups.size(); i += 3) groups[i] = n_groups - 1;
      const Values values = RandomValues(*TypeOf(signature).children[0], groups.size(), random_);
      for (States* states : {&gpu, &plain}) {
        states->Update(values, groups, n_groups, kLayouts[n_groups % 3]);
      }
      EXPECT_EQ(gpu.waits, 0);
      const Values expected = plain.Finish(n_groups + 1);
      ASSERT_EQ(expected.size(), n_groups + 1);
      ASSERT_EQ(gpu.Finish(n_groups + 1), expected) << function << signature << n_groups;
      EXPECT_LE(gpu.waits, 1);
    }
  }
}

TEST_F(CudaGroup, TotalsAreExactAndOverflowOnlyAtTheEnd) {
  const Value too_long = "overflow: a sum does not fit in 64 bits";
  EXPECT_EQ(ResultOf("sum", "(int64)", {INT64_MAX, 1}), too_long);
  EXPECT_EQ(ResultOf("sum", "(int64)", {INT64_MIN, -1}), too_long);
  EXPECT_EQ(ResultOf("sum", "(int64)", {INT64_MAX, 1, -1}), INT64_MAX);
  EXPECT_EQ(ResultOf("sum", "(int64)", {INT64_MIN, -1, 1}), INT64_MIN);
  EXPECT_EQ(ResultOf("sum", "(uint64)", {UINT64_MAX - 1, 1}), UINT64_MAX);
  EXPECT_EQ(ResultOf("sum", "(uint64)", {UINT64_MAX, 1}), too_long);
  EXPECT_EQ(ResultOf("sum", "(float32)", {0x1p24, 1.0, 1.0}), 16'777'218.0);
  EXPECT_EQ(ResultOf("avg", "(int64)", {INT64_MIN, INT64_MIN}), -0x1p63);
  for (const int sign : {1, -1}) {
    const Int128 most = sign * (samples::PowerOfTen(38) - 1);
    EXPECT_EQ(ResultOf("sum", "(decimal128(38, 0))", {most, most, -most}), most);
    EXPECT_EQ(ResultOf("sum", "(decimal128(38, 0))", {most, sign}),
              "overflow: a sum does not fit in 38 digits");
  }
}

TEST_F(CudaGroup, VariancesAreStable) {
  EXPECT_EQ(ResultOf("var_samp", "(int64)", {1'000'000'001, 1'000'000'002, 1'000'000'003}), 1.0);
  EXPECT_EQ(ResultOf("var_samp", "(float64?)", {5.0, kNull}), kNull);
  EXPECT_EQ(ResultOf("var_samp", "(float64)", Values(77, 1.1e308)), 0.0);
  EXPECT_EQ(ResultOf("var_samp", "(float64)", {1e308, -1e308}),
            std::numeric_limits<double>::infinity());

  // The second batch has fewer rows than there are groups.
  constexpr uint32_t kGroups = 1100;
  States gpu(KST_DEVICE_CUDA, "stddev_samp", "(float64)");
  States plain(KST_DEVICE_CPU, "stddev_samp", "(float64)");
  for (const uint32_t n : {4 * kGroups, 300U}) {
    Numbers groups(n);
    Values values;
    for (uint32_t i = 0; i < n; ++i) {
      groups[i] = kGroups - 1 - (i % (n / 4));
      values.emplace_back(1e9 + (static_cast<double>(random_() % 1000) / 7));
    }
    for (States* states : {&gpu, &plain}) states->Update(values, groups, kGroups);
  }
  const Values results = gpu.Finish(kGroups);
  const Values expected = plain.Finish(kGroups);
  for (uint32_t group = 0; group < kGroups; ++group) {
    ASSERT_NEAR(std::get<double>(results[group].cell), std::get<double>(expected[group].cell),
                1e-6);
  }
}

}  // namespace
}  // namespace keyseat::test
