// Grouping, at both levels.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/failures/data.h"

namespace keyseat::test {
namespace {

TEST(Aggregates, AreParsedAndCreated) {
  Sweep(
      [](Trial& t) {
        const auto parsed = t.Make<kst_aggregate_parse>("count(distinct a_long_column_name + 1)");
        const kst_expr* argument = kst_aggregate_argument(parsed.get(), 0);
        const auto created =
            t.Make<kst_aggregate_create>("A_FUNCTION_WITH_A_LONG_NAME", &argument, 1);
        t.Note(kst_aggregate_argument(created.get(), 0) != nullptr ? 1 : 0);
        kst_aggregate* unused = nullptr;
        t.Refuse<kst_aggregate_parse>(KST_INVALID, "sum(a) + 1", &unused);
      },
      {kTuned});
}

// A failed call is repeated, so a group that it added or lost changes what is noted.
void SweepGroupTable(const std::string& signature, size_t n_batches, Settings settings) {
  SCOPED_TRACE(signature);
  const kst_type* types = &TypeOf(signature);
  std::vector<OwnedBatch> batches;
  batches.reserve(n_batches);
  for (size_t i = 0; i < n_batches; ++i) {
    batches.emplace_back(*types, DrawColumns(signature, i, kRows + (2 * i)));
  }
  std::vector<uint32_t> groups(batches.back().n_rows);
  SweepBriefly(
      [&](Trial& t) {
        const auto table =
            t.Make<kst_group_table_create>(BundledRegistry(), t.context(), types, t.choice());
        for (const OwnedBatch& owned : batches) {
          const kst_batch keys = owned.batch();
          const uint32_t size = kst_group_table_size(table.get());
          while (
              !t.Attempt<kst_group_table_assign>(table.get(), t.context(), &keys, groups.data())) {
            Require(kst_group_table_size(table.get()) == size, "a failure changed the groups");
          }
          t.NoteEach(std::span(groups).first(keys.n_rows));
        }
        NoteTable(t, t.Make<kst_group_table_keys>(table.get(), t.context()).get());
      },
      settings);
}

TEST(GroupTables, OfEveryKeyType) {
  for (const char* type : kKeyTypes) SweepGroupTable(OneColumn(type), 2, {kTuned, kReference});
  SweepGroupTable("(a: utf8?, b: dictionary<int8, utf8>(ordered)?)", 2, {kTunedThreads});
}

TEST(GroupTables, ThatCombineTheKeysOfManyBatches) { SweepGroupTable("(k: int32)", 45, {kTuned}); }

// Updates, and then merges its own partial states. A row that counted twice would show.
void SweepAggregator(const char* function, const std::string& type, Settings settings) {
  SCOPED_TRACE(function + (" of " + type));
  const kst_type* arguments = &TypeOf(OneColumn(type));
  const OwnedBatch values(*arguments, DrawColumns(OneColumn(type), 1));
  const std::vector<uint32_t> selection = {11, 0, 3, 3, 7, 1, 2};
  const std::array<uint32_t, kRows> groups = {2, 0, 0, 1, 2, 2, 0, 4, 1, 1, 0, 2};
  SweepBriefly(
      [&](Trial& t) {
        const auto owned = t.Make<kst_aggregator_create>(BundledRegistry(), t.context(), function,
                                                         arguments, t.choice());
        kst_aggregator* aggregator = owned.get();
        const kst_batch all = values.batch();
        const kst_batch some = values.batch(selection);
        t.Call<kst_aggregator_update>(aggregator, t.context(), &some, nullptr, 1);
        t.Call<kst_aggregator_update>(aggregator, t.context(), &all, groups.data(), 5);
        const auto partials = t.Make<kst_aggregator_partials>(aggregator, t.context(), 0, 6);
        auto states = Sized<kst_batch>();
        Require(kst_table_batch(partials.get(), 0, &states) != 0, "there is no partial state");
        t.Call<kst_aggregator_merge>(aggregator, t.context(), &states, groups.data(), 5);
        NoteTable(t, t.Make<kst_aggregator_finish>(aggregator, t.context(), 0, 6).get());
      },
      settings);
}

TEST(Aggregators, OfKernels) {
  SweepAggregator("count", "list<int8>?", {kTunedThreads, kReference});
  SweepAggregator("sum", "int16?", {kTuned, kReference});
  SweepAggregator("avg", "int8?", {kTuned, kReference});
  SweepAggregator("min", "utf8_view?", {kTuned, kReference});
  SweepAggregator("max", "decimal256(50, 2)?", {kTuned, kReference});
  // Kernels may round, or choose, differently.
  for (const Setting& setting : {kTuned, kReference}) {
    SweepAggregator("stddev_samp", "int8?", {setting});
    SweepAggregator("any_value", "utf8?", {setting});
  }
}

TEST(Aggregators, ThatTheLibraryComposes) {
  SweepAggregator("sum", "dictionary<int8, int16>?", {kTuned});
  SweepAggregator("count_distinct", "utf8?", {kTuned, kReference});
  SweepAggregator("count_distinct", "struct<a: int8?>?", {kTunedThreads});
  SweepAggregator("max", "list<int8?>?", {kTuned});
  SweepAggregator("min", "dictionary<int8, utf8>(ordered)?", {kTuned});
  SweepAggregator("any_value", "map<utf8, int32?>?", {kTuned});
}

// The key "k", and columns that are named as their aggregates' texts.
class ByKey {
 public:
  ByKey(std::initializer_list<const char*> texts) : texts_(texts) {
    for (const char* text : texts) {
      owned_.push_back(Own(internal::ResultOf<kst_aggregate*>(kst_aggregate_parse, text)));
      aggregates_.push_back(owned_.back().get());
    }
  }

  kst_group_options Options(const Trial& t) const {
    return {sizeof(kst_group_options),
            0,
            &kKey,
            1,
            texts_.data(),
            aggregates_.data(),
            texts_.size(),
            nullptr,
            t.choice()};
  }

  static constexpr const char* kKey = "k";

 private:
  std::vector<const char*> texts_;
  std::vector<Owned<kst_aggregate>> owned_;
  std::vector<const kst_aggregate*> aggregates_;
};

TEST(GroupBy, ToPartialStatesAndFromThem) {
  const TableHandle table = DrawTable("(k: utf8?, v: int8?)", 1);
  const ByKey query = {"count(*)", "avg(v + 1000)", "count(distinct v)"};
  SweepBriefly(
      [&](Trial& t) {
        kst_group_options options = query.Options(t);
        options.partial = 1;
        const auto partials =
            t.Make<kst_table_group_by>(BundledRegistry(), t.context(), table.get(), &options);
        options.partial = 0;
        options.merges = kst_table_signature(table.get());
        const auto merged =
            t.Make<kst_table_group_by>(BundledRegistry(), t.context(), partials.get(), &options);
        NoteTable(t, merged.get(), RowOrder::kAny);
      },
      {kTunedThreads, kReference});
}

TEST(Distinct, OfATable) {
  for (const char* type : {"utf8_view?", "dictionary<int8, utf8>?"}) {
    const TableHandle table = DrawTable("(k: " + std::string(type) + ", v: bool?)", 1);
    Sweep(
        [&](Trial& t) {
          const auto rows = t.Make<kst_table_distinct>(BundledRegistry(), t.context(), table.get(),
                                                       nullptr, 0, t.choice());
          NoteTable(t, rows.get(), RowOrder::kAny);
        },
        {kTunedThreads, kReference});
  }
}

// A failure ends a scan, so each attempt gets a new one. sink(scan, &result) is an attempt.
template <class NewScan, class Sink>
void NoteSink(Trial& t, const NewScan& new_scan, RowOrder order, const Sink& sink) {
  kst_table* result = nullptr;
  while (!sink(new_scan().get(), &result)) Require(result == nullptr, "a failure gave a table");
  NoteTable(t, Own(result).get(), order);
}

TEST(Scan, RunsIntoGroupByDistinctAndTopK) {
  const TableHandle table = DrawTable("(k: utf8_view?, v: int8?)", 1);
  const ByKey query = {"sum(v)", "max(k)"};
  for (const std::string sink : {"group_by", "distinct", "top_k"}) {
    SCOPED_TRACE(sink);
    Sweep(
        [&](Trial& t) {
          const auto new_scan = [&] {
            return t.Make<kst_scan_from_table>(BundledRegistry(), t.context(), table.get());
          };
          const kst_group_options options = query.Options(t);
          const RowOrder order = sink == "top_k" ? RowOrder::kFixed : RowOrder::kAny;
          NoteSink(t, new_scan, order, [&](kst_scan* scan, kst_table** result) {
            if (sink == "group_by") {
              return t.Attempt<kst_scan_group_by>(scan, t.context(), &options, result);
            }
            if (sink == "distinct") {
              return t.Attempt<kst_scan_distinct>(scan, t.context(), nullptr, 0, t.choice(),
                                                  result);
            }
            return t.Attempt<kst_scan_top_k>(scan, t.context(), &ByKey::kKey, 1, 3, nullptr,
                                             t.choice(), result);
          });
        },
        {kTunedThreads, kReference});
  }
}

}  // namespace
}  // namespace keyseat::test
