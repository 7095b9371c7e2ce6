// count(*) and count(x).
#include <cstdint>

#include "keyseat/sdk/output.hpp"
#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/aggregate/grouped_block.h"
#include "plugins/cpu/group/aggregate/state_array.h"

namespace keyseat::cpu::aggregate {
namespace {

class Counts final : public AggregateStates {
 public:
  Counts(const Kernel& kernel, const kst_allocator& allocator)
      : kernel_(kernel), counts_(allocator) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    counts_.GrowTo(rows.n_groups);
    if (!kernel_.is_not_null) {
      return Add(arguments, arguments.n_columns == 0 ? kst_column() : arguments.columns[0], rows);
    }
    Output present(*context.allocator, kernel_.result_type());
    kernel_.is_not_null->Call(&kst_expr_functions::apply, context, arguments.n_rows, &arguments,
                              nullptr, present.get());
    kst_column column = {};
    column.validity = static_cast<const uint8_t*>(present->values.data);
    Add(BatchOf({}, arguments.n_rows), column, rows);
  }

  void Merge(const kst_context& /*context*/, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    counts_.GrowTo(rows.n_groups);
    ForEachBlock(kernel_.loops, partials, rows, [&](const GroupedBlock& block) {
      PerRow<int64_t> scratch;
      AddCounts(block.groups(), block.size(),
                block.ReadIntegers(kernel_.partial_type(), partials.columns[0], scratch));
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    uint8_t* values = StartColumn(context, n, sizeof(int64_t), out);
    counts_.ForRange(first, n, [=](uint64_t count, size_t i) { Store(values, i, count); });
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    Finish(context, first, n, out);
  }

 private:
  void Add(const kst_batch& batch, const kst_column& column, const kst_grouped_rows& rows) {
    ForEachBlock(kernel_.loops, batch, rows, [&](GroupedBlock& block) {
      block.DropNulls(column, nullptr, nullptr);
      const CombinedRows combined(block);
      if (combined.empty()) {
        counts_.Scatter(block.groups(), block.size(), [](uint64_t& count, size_t) { ++count; });
      } else {
        AddCounts(combined.groups(), combined.size(), combined.Count().data());
      }
    });
  }

  void AddCounts(const uint32_t* groups, uint32_t n, const void* counts) {
    counts_.Scatter(groups, n,
                    [=](uint64_t& count, size_t i) { count += Load<uint64_t>(counts, i); });
  }

  const Kernel& kernel_;
  StateArray<uint64_t> counts_;
};

}  // namespace

std::unique_ptr<AggregateStates> NewCounts(const Kernel& kernel, const kst_allocator& allocator) {
  return std::make_unique<Counts>(kernel, allocator);
}

}  // namespace keyseat::cpu::aggregate
