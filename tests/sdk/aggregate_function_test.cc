// Aggregate functions that AddAggregate makes of structs, through a host's aggregator.
#include "keyseat/sdk/aggregate_function.hpp"

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "keyseat/cpp/group.hpp"
#include "tests/support/harness.h"

namespace keyseat::test::aggregate_function {
namespace {

// The bytes of the text, and how many flags are null.
struct Describe {
  static constexpr const char* kName = "describe";
  void Add(std::string_view text, const std::optional<bool>& flag) {
    if (text == "bad") throw std::runtime_error("bad text");
    bytes += text.size();
    nulls += flag ? 0 : 1;
  }
  void Merge(const Describe& other) {
    bytes += other.bytes;
    nulls += other.nulls;
  }
  std::string Finish() const { return std::to_string(bytes) + "/" + std::to_string(nulls); }

  uint64_t bytes = 0;
  uint64_t nulls = 0;
};

template <class T>
struct AllBits {
  static constexpr const char* kName = "bit_and";
  void Add(T value) noexcept { bits &= value; }
  void Merge(const AllBits& other) { bits &= other.bits; }
  T Finish() const { return bits; }

  T bits = static_cast<T>(-1);
};

struct Shouting : AllBits<int8_t> {
  static constexpr const char* kName = "BIT_AND";
};

KEYSEAT_STATIC_PLUGIN(struct_aggregates, plugin, "struct_aggregates", "1", "") {
  AddAggregate<Describe>(plugin);
  AddAggregate<AllBits<uint8_t>>(plugin);
  AddAggregate<AllBits<int64_t>>(plugin, "(temporal?)");
}

class StructAggregates : public testing::Test {
 protected:
  StructAggregates() { registry_.LoadStatic(struct_aggregates); }

  Aggregator Make(const std::string& function, const std::string& signature) const {
    return {registry_, {}, function, TypeOf(signature)};
  }
  static Values Results(Aggregator& aggregator, uint32_t n) {
    return ReadTable(aggregator.Finish({}, 0, n).get())[0];
  }

  Registry registry_;
};

TEST_F(StructAggregates, SkipNullsUnlessOptionalAndMergeTheirBytes) {
  const std::string signature = "(utf8_view?, bool?)";
  const OwnedBatch rows(
      TypeOf(signature),
      {{"a", kNull, "a text that is not inline", "bc"}, {true, kNull, kNull, false}},
      kLayouts.back());
  const std::vector<uint32_t> selection = {3, 2, 1, 0, 2};
  Aggregator first = Make("describe", signature);
  first.Update({}, rows.batch(selection), std::vector<uint32_t>{0, 0, 1, 2, 2}, 3);
  EXPECT_EQ(Results(first, 4), (Values{"27/1", "0/0", "26/1", "0/0"}));

  const OwnedColumn partials = MakeColumn(
      first.partial_type(), ReadTable(first.Partials({}, 0, 4).get())[0], kLayouts.back());
  Aggregator second = Make("describe", signature);
  second.Merge({}, BatchOf({&partials.view, 1}, 4), {}, 1);
  EXPECT_EQ(Results(second, 1), Values{"53/2"});
}

TEST_F(StructAggregates, AreChosenByNameAndTypes) {
  Aggregator bytes = Make("bit_and", "(uint8)");
  bytes.Update({}, OwnedBatch(TypeOf("(uint8)"), {{7, 14}}).batch(), {}, 1);
  EXPECT_EQ(Results(bytes, 2), (Values{6, 255}));
  EXPECT_EQ(Make("bit_and", "(timestamp(s))").result_type().id, KST_TYPE_INT);
  EXPECT_THAT(ErrorFrom([&] { Make("bit_and", "(date32)"); }).what(),
              testing::HasSubstr("bit_and cannot read its arguments as (int64?)"));
  EXPECT_EQ(Make("sum", "(uint8)").result_type().width, 8);
}

TEST_F(StructAggregates, GiveNoResultAfterAddHasThrown) {
  Aggregator aggregator = Make("describe", "(utf8, bool)");
  const OwnedBatch rows(TypeOf("(utf8, bool)"), {{"good", "bad"}, {true, true}});
  EXPECT_THAT(ErrorFrom([&] { aggregator.Update({}, rows.batch(), {}, 1); }).what(),
              testing::HasSubstr("bad text"));
  EXPECT_THAT(ErrorFrom([&] { Results(aggregator, 1); }).what(),
              testing::HasSubstr("failed partway"));
}

TEST_F(StructAggregates, NeedANameThatAQueryCanSpell) {
  const auto add = [](PluginBuilder& plugin) { AddAggregate<Shouting>(plugin); };
  EXPECT_THAT(ErrorFrom([&] { const PluginBuilder plugin("loud", "1", "", add); }).what(),
              testing::HasSubstr("lower-case"));
}

}  // namespace
}  // namespace keyseat::test::aggregate_function
