// The "group" and "aggregate" kernels of the plugin in faulty.cc. Each wraps a sound helper.
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "keyseat/plugin.hpp"

namespace keyseat {
namespace {

using Object = std::unique_ptr<void, void (*)(void*)>;

enum class GroupFault { kNone, kForgetsBatches, kCountsAfterSelection };

class WrappedIndex : public GroupIndex {
 public:
  WrappedIndex(const Helper<kst_group_functions>& helper, GroupFault fault)
      : helper_(helper), fault_(fault), table_(nullptr, helper.functions().table_destroy) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    if (table_ == nullptr || fault_ == GroupFault::kForgetsBatches) {
      void* table = nullptr;
      helper_.Call(&kst_group_functions::table_create, context, 0, &table);
      table_.reset(table);
    }
    CallOrThrow(helper_.functions().assign, table_.get(), &context, &keys, &out);
    for (uint32_t i = 0; i < out.n_new && fault_ == GroupFault::kCountsAfterSelection; ++i) {
      uint32_t position = 0;
      while (RowAt(keys, position) != out.new_rows[i]) ++position;
      out.new_rows[i] = position;
    }
  }

 private:
  const Helper<kst_group_functions>& helper_;
  GroupFault fault_;
  Object table_;
};

// Its helper gets a plugin's type as the storage.
class FaultyGroup {
 public:
  FaultyGroup(const Binding& binding, GroupFault fault) : fault_(fault) {
    const kst_type* key = &Storage(*binding.columns()[0]);
    helper_ = binding.Bind<kst_group_functions>(KST_OP_GROUP, {TypeList(&key, 1)});
  }
  std::unique_ptr<GroupIndex> NewIndex(const kst_context& /*context*/) const {
    return std::make_unique<WrappedIndex>(helper_, fault_);
  }

 private:
  Helper<kst_group_functions> helper_;
  GroupFault fault_;
};

enum class AggregateFault {
  kNone,
  kFailsAfterAdding,
  kMergesOneRow,
  kAlwaysFromGroupZero,
  kHidesOverflow,
  kRoundsToFloat32,
  kSubtractsSquares,
  kMixesUpGroups
};

class WrappedStates : public AggregateStates {
 public:
  WrappedStates(const Helper<kst_aggregate_functions>& helper, const kst_context& context,
                AggregateFault fault)
      : functions_(helper.functions()), fault_(fault), states_(nullptr, functions_.states_destroy) {
    void* states = nullptr;
    helper.Call(&kst_aggregate_functions::states_create, context, 0, &states);
    states_.reset(states);
  }

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    if (fault_ == AggregateFault::kMixesUpGroups) {
      // The first row stands for all, so the right groups still have a value.
      kst_column first = Slice(arguments.columns[0], RowAt(arguments, 0), 1);
      first.flags = KST_COLUMN_CONSTANT;
      const kst_batch constant = BatchOf({&first, 1}, arguments.n_rows);
      return CallOrThrow(functions_.update, states_.get(), &context, &constant, &rows);
    }
    CallOrThrow(functions_.update, states_.get(), &context, &arguments, &rows);
    if (fault_ == AggregateFault::kFailsAfterAdding) Buffer<char>(*context.allocator).resize(1);
    for (uint32_t i = 0; i < arguments.n_rows && fault_ == AggregateFault::kSubtractsSquares; ++i) {
      const kst_column& column = arguments.columns[0];
      const auto value = Load<double>(column.values, PositionOf(column, RowAt(arguments, i)));
      PowerSums& sums = power_sums_[rows.groups == nullptr ? 0 : rows.groups[i]];
      sums = {sums.n + 1, sums.values + value, sums.squares + (value * value)};
    }
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    kst_batch some = partials;
    if (fault_ == AggregateFault::kMergesOneRow) some.n_rows = 1;
    CallOrThrow(functions_.merge, states_.get(), &context, &some, &rows);
    has_merged_ = true;
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    if (fault_ == AggregateFault::kAlwaysFromGroupZero) first = 0;
    try {
      CallOrThrow(functions_.finish, states_.get(), &context, first, n, &out);
    } catch (const Error& error) {
      if (fault_ != AggregateFault::kHidesOverflow || error.code() != KST_INVALID) throw;
      ExportPartials(context, first, n, out);
      for (uint32_t i = 0; i < n; ++i)
        Store(out.values.data, i, Load<int64_t>(out.values.data, 2 * i));
    }
    for (uint32_t i = 0; i < n && fault_ == AggregateFault::kRoundsToFloat32; ++i) {
      Store<double>(out.values.data, i, static_cast<float>(Load<double>(out.values.data, i)));
    }
    for (const auto& [group, sums] : power_sums_) {
      if (has_merged_ || group - first >= n) continue;
      Store(out.values.data, group - first,
            (sums.squares - (sums.values * sums.values / sums.n)) / (sums.n - 1));
    }
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    CallOrThrow(functions_.export_partials, states_.get(), &context, first, n, &out);
  }

 private:
  struct PowerSums {
    double n = 0;
    double values = 0;
    double squares = 0;
  };

  const kst_aggregate_functions& functions_;
  AggregateFault fault_;
  Object states_;
  std::map<uint32_t, PowerSums> power_sums_;
  bool has_merged_ = false;
};

// Serves the function `name` with the built-in function `wrapped`.
class FaultyAggregate {
 public:
  FaultyAggregate(const Binding& binding, const char* name, const char* wrapped,
                  AggregateFault fault)
      : fault_(fault) {
    if (binding.option("function") != name) PassOver("it has only one function");
    const kst_option function = {"function", wrapped};
    // So that the helper is not this very kernel again.
    kst_type nullable = *binding.columns()[0];
    nullable.flags |= KST_NULLABLE;
    const kst_type* argument = &nullable;
    helper_ = binding.Bind<kst_aggregate_functions>(KST_OP_AGGREGATE, {TypeList(&argument, 1)},
                                                    {&function, 1});
  }

  const kst_type& result_type() const { return *helper_.functions().result_type(helper_.state()); }
  const kst_type& partial_type() const {
    return *helper_.functions().partial_type(helper_.state());
  }
  std::unique_ptr<AggregateStates> NewStates(const kst_context& context) const {
    return std::make_unique<WrappedStates>(helper_, context, fault_);
  }

 private:
  Helper<kst_aggregate_functions> helper_;
  AggregateFault fault_;
};

}  // namespace

void AddFaultyGroupKernels(PluginBuilder& plugin) {
  const auto add_group = [&](const char* name, const char* pattern, GroupFault fault) {
    plugin.Add<GroupOperation<FaultyGroup>>({.name = name, .pattern = pattern}, fault);
  };
  add_group("sound_group", "(int8?)", GroupFault::kNone);
  add_group("forgetful_group", "(int16)", GroupFault::kForgetsBatches);
  add_group("misplaced_new_rows", "(int64)", GroupFault::kCountsAfterSelection);
  add_group("groups_by_storage", "(extension<int32>(\"lawful\"))", GroupFault::kNone);

  const auto add = [&](const char* name, const char* pattern, const char* function,
                       const char* wrapped, AggregateFault fault) {
    plugin.Add<AggregateOperation<FaultyAggregate>>(
        {.name = name, .pattern = pattern, .options = "function"}, function, wrapped, fault);
  };
  using enum AggregateFault;
  add("sound_aggregate", "(int8?)", "stddev_samp", "stddev_samp", kNone);
  add("counts_twice", "(int16)", "count", "count", kFailsAfterAdding);
  add("merges_one_row", "(uint8)", "max", "max", kMergesOneRow);
  add("ignores_first", "(uint16)", "min", "min", kAlwaysFromGroupZero);
  add("wraps_around", "(int64)", "sum", "sum", kHidesOverflow);
  add("rounds_a_sum", "(float32)", "sum", "sum", kRoundsToFloat32);
  add("rounds_a_mean", "(int32)", "avg", "avg", kRoundsToFloat32);
  add("unstable_variance", "(float64)", "var_samp", "var_samp", kSubtractsSquares);
  add("mixes_up_groups", "(date32)", "any_value", "any_value", kMixesUpGroups);
  add("own_function_uint32", "(uint32)", "own_function", "var_samp", kNone);
  add("own_merge", "(uint64)", "own_merge", "sum", kMergesOneRow);
  add("misnamed", "(float16)", "secret", "sum", kNone);
}

}  // namespace keyseat
