// The meaning of order, one pair of rows at a time, and the kernels that need only that.
#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/nested.hpp"
#include "keyseat/sdk/sort.hpp"
#include "keyseat/sdk/sort_key.hpp"
#include "keyseat/sdk/table_operation.hpp"
#include "plugins/reference/expr/compare.h"
#include "plugins/reference/kernels.h"

namespace keyseat::reference {
namespace {

// One row of a batch, numbered before selection.
struct BatchRow {
  const kst_batch* batch;
  uint32_t row;
};

std::weak_ordering Directed(ColumnOrder order, std::weak_ordering ascending) {
  return order.descending ? 0 <=> ascending : ascending;
}

// Compares rows of the request's first signature with rows of its last.
class RowOrder {
 public:
  explicit RowOrder(const Binding& binding)
      : left_(binding.columns(0)),
        right_(binding.columns(binding.request().n_signatures - 1)),
        order_(OrderOf(binding)) {
    for (const TypeList side : {left_, right_}) {
      for (const kst_type* column : side) BindSortKeys(binding, *column);
    }
  }

  std::weak_ordering Compare(const kst_context& context, BatchRow left, BatchRow right) const {
    for (size_t c = 0; c < order_.size(); ++c) {
      const std::weak_ordering result =
          CompareValues(context, order_[c], {left_[c], &left.batch->columns[c], left.row},
                        {right_[c], &right.batch->columns[c], right.row});
      if (std::is_neq(result)) return result;
    }
    return std::weak_ordering::equivalent;
  }

 private:
  struct Value {
    const kst_type* type;
    const kst_column* column;
    int64_t row;
  };

  void BindSortKeys(const Binding& binding, const kst_type& type) {
    if (sort_keys_.contains(&type)) return;
    if (type.id == KST_TYPE_EXTENSION) {
      if (const auto helper = SortKeyHelper::Bind(binding, type)) {
        sort_keys_.emplace(&type, *helper);
        return;
      }
    }
    for (const kst_type* child : Children(type)) BindSortKeys(binding, *child);
  }

  // Of a value that is not null. Nothing unless a plugin orders its type.
  std::optional<std::string> SortKeyOf(const kst_context& context, Value value) const {
    const auto& [type, column, row] = value;
    if (const auto found = sort_keys_.find(type); found != sort_keys_.end()) {
      const kst_column one = Slice(*column, row, 1);
      const Output keys = found->second.KeysOf(context, BatchOf({&one, 1}, 1));
      return std::string(BytesAt<BytesLayout::kOffsets64>(ViewOf(*keys), 0));
    }
    if (type->id == KST_TYPE_EXTENSION) return SortKeyOf(context, {type->children[0], column, row});
    if (type->id != KST_TYPE_DICTIONARY) return std::nullopt;
    const int64_t code = CodeAt(*type, *column, PositionOf(*column, row));
    return SortKeyOf(context, {type->children[1], column->children, code});
  }

  std::weak_ordering CompareValues(const kst_context& context, ColumnOrder order, Value left,
                                   Value right) const {
    const std::optional<Cell> a = FindCell(*left.type, *left.column, left.row);
    const std::optional<Cell> b = FindCell(*right.type, *right.column, right.row);
    if (!a || !b) return order.nulls_first ? !b <=> !a : !a <=> !b;
    if (const auto key = SortKeyOf(context, left)) {
      return Directed(order, key <=> SortKeyOf(context, right));
    }
    if (a->type->id == KST_TYPE_STRUCT) return CompareStructs(context, order, *a, *b);
    if (a->type->n_children != 0) return CompareLists(context, order, *a, *b);
    return Directed(order, CompareScalars(*a, *b));
  }

  std::weak_ordering CompareStructs(const kst_context& context, ColumnOrder order, const Cell& left,
                                    const Cell& right) const {
    for (uint64_t i = 0; i < left.type->n_children; ++i) {
      const std::weak_ordering result = CompareValues(
          context, order, {left.type->children[i], &left.column->children[i], left.position},
          {right.type->children[i], &right.column->children[i], right.position});
      if (std::is_neq(result)) return result;
    }
    return std::weak_ordering::equivalent;
  }

  std::weak_ordering CompareLists(const kst_context& context, ColumnOrder order, const Cell& left,
                                  const Cell& right) const {
    const Elements a = ElementsOf(left);
    const Elements b = ElementsOf(right);
    for (int64_t i = 0; i < std::min(a.size, b.size); ++i) {
      const std::weak_ordering result = CompareValues(
          context, order, {left.type->children[0], left.column->children, a.first + i},
          {right.type->children[0], right.column->children, b.first + i});
      if (std::is_neq(result)) return result;
    }
    return Directed(order, a.size <=> b.size);
  }

  TypeList left_;
  TypeList right_;
  std::vector<ColumnOrder> order_;
  std::map<const kst_type*, SortKeyHelper> sort_keys_;
};

constexpr uint32_t kComparisonsBetweenPolls = 1 << 12;

// The i-th of the rows, counted after selection.
BatchRow Locate(const kst_batches& rows, uint32_t i) {
  const auto batch =
      std::upper_bound(rows.starts, rows.starts + rows.n_batches, i) - rows.starts - 1;
  return {rows.batches[batch], RowAt(*rows.batches[batch], i - rows.starts[batch])};
}

class Sorter {
 public:
  explicit Sorter(const Binding& binding) : order_(binding) {}

  void Sort(const kst_context& context, const kst_batches& keys, uint32_t* rows) const {
    const std::span sorted(rows, RowCount(keys));
    std::iota(sorted.begin(), sorted.end(), 0);
    uint32_t n_comparisons = 0;
    std::ranges::sort(sorted, [&](uint32_t a, uint32_t b) {
      if (n_comparisons++ % kComparisonsBetweenPolls == 0) ThrowIfCancelled(context);
      const std::weak_ordering result = order_.Compare(context, Locate(keys, a), Locate(keys, b));
      return std::is_eq(result) ? a < b : std::is_lt(result);
    });
    if (keys.n_batches != 1) return;
    for (uint32_t& row : sorted) row = RowAt(*keys.batches[0], row);
  }

 private:
  RowOrder order_;
};

class TopK {
 public:
  static constexpr const char* kOperation = KST_OP_TOP_K;

  explicit TopK(const Binding& binding) : sorter_(binding), k_(binding.count("k").value_or(0)) {}

  void ChooseRows(const kst_context& context, std::span<const kst_batches> keys,
                  kst_buffer& rows) const {
    const uint64_t n = RowCount(keys[0]);
    Buffer<uint32_t> sorted(*context.allocator, n);
    sorter_.Sort(context, keys[0], sorted.data());
    Reserve(*context.allocator, rows, std::min(k_, n) * sizeof(uint32_t));
    rows.size = std::min(k_, n) * sizeof(uint32_t);
    for (uint64_t i = 0; i < std::min(k_, n); ++i) Store(rows.data, i, sorted[i]);
  }

 private:
  Sorter sorter_;
  uint64_t k_;
};

class Bounds {
 public:
  explicit Bounds(const Binding& binding) : order_(binding) {}

  void Search(const kst_context& context, const kst_batches& sorted, const kst_batch& needles,
              kst_bound side, uint32_t* bounds) const {
    for (uint32_t i = 0; i < needles.n_rows; ++i) {
      if (i % kComparisonsBetweenPolls == 0) ThrowIfCancelled(context);
      uint32_t low = 0;
      uint32_t high = RowCount(sorted);
      while (low < high) {
        const uint32_t middle = std::midpoint(low, high);
        const std::weak_ordering result =
            order_.Compare(context, Locate(sorted, middle), {&needles, RowAt(needles, i)});
        if (side == KST_BOUND_LOWER ? std::is_lt(result) : std::is_lteq(result)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      bounds[i] = low;
    }
  }

 private:
  RowOrder order_;
};

}  // namespace

void AddSortKernels(PluginBuilder& plugin) {
  plugin.Add<SortOperation<Sorter>>(Fallback("sort", "(any?...)", "descending nulls_first"));
  plugin.Add<TableOperation<TopK>>(Fallback("top_k", "(any?...)", "k descending nulls_first"));
  plugin.Add<BoundsOperation<Bounds>>(
      Fallback("bounds", "(any?...)", "descending nulls_first mixed_kinds"));
}

}  // namespace keyseat::reference
