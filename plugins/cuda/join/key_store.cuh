// A join's own copy of its build keys, as columns of their stored types that other kernels can
// read.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_KEY_STORE_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_KEY_STORE_CUH_

#include <algorithm>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "plugins/cuda/common/stored_column.cuh"
#include "plugins/cuda/join/row_numbers.cuh"
#include "plugins/cuda/join/settings.cuh"

namespace keyseat::cuda {

// The rows of one append, or of all.
struct StoredRows {
  uint32_t n = 0;
  uint32_t n_null = 0;
  DeviceArray<uint32_t> numbers;
  // The place that holds each row's key, or KST_NO_ROW if it has a null that equals nothing.
  DeviceArray<uint32_t> holders;
  std::vector<StoredColumn> columns;
};

static __global__ void MarkNullRows(Positions positions, uint32_t n, uint32_t* rows,
                                    uint32_t* n_null) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const bool is_new = i < n && rows[i] != KST_NO_ROW && positions(i) < 0;
  if (is_new) rows[i] = KST_NO_ROW;
  CountInBlock(n_null, is_new);
}

// One append's share of a column.
struct Part {
  const StoredColumn* column;
  uint32_t first;
  uint32_t n;
};

inline void MergeValidity(const kst_context& context, const std::vector<Part>& parts, uint32_t n,
                          StoredColumn& all) {
  const auto has_nulls = [](const Part& part) { return part.column->validity.size() != 0; };
  if (std::none_of(parts.begin(), parts.end(), has_nulls)) return;
  all.validity = DeviceArray<uint32_t>::Zeros(context, CeilDiv(n, 32));
  for (const Part& part : parts) {
    Launch(context, CeilDiv(part.n, 32), AppendBits, part.column->validity.data(), part.n,
           part.first, all.validity.data());
  }
}

inline void MergeStrings(const kst_context& context, const std::vector<Part>& parts, uint32_t n,
                         StoredColumn& all) {
  for (const Part& part : parts) all.n_data_bytes += part.column->n_data_bytes;
  all.values = DeviceArray<uint64_t>(context, size_t{n} + 1);
  all.data = WordsFor(context, all.n_data_bytes);
  FillBytes(context, all.values.data(), 0, sizeof(uint64_t));
  uint64_t done = 0;
  for (const auto& [column, first, size] : parts) {
    Launch(context, size, AppendShifted<uint64_t>, column->values.data() + 1, size, done,
           all.values.data() + first + 1);
    CopyBytes(context, As<uint8_t>(all.data) + done, column->data.data(), column->n_data_bytes);
    done += column->n_data_bytes;
  }
}

inline StoredColumn MergeColumn(const kst_context& context, const kst_type& type,
                                const std::vector<Part>& parts, uint32_t n) {
  StoredColumn all;
  MergeValidity(context, parts, n, all);
  for (size_t f = 0; f < type.n_children; ++f) {
    std::vector<Part> fields = parts;
    for (Part& part : fields) part.column = &part.column->fields[f];
    all.fields.push_back(MergeColumn(context, *type.children[f], fields, n));
  }
  if (IsBytes(type)) {
    MergeStrings(context, parts, n, all);
  } else if (type.id == KST_TYPE_BOOL) {
    all.values = DeviceArray<uint64_t>::Zeros(context, CeilDiv(n, 64));
    for (const auto& [column, first, size] : parts) {
      Launch(context, CeilDiv(size, 32), AppendBits, As<uint32_t>(column->values), size, first,
             As<uint32_t>(all.values));
    }
  } else {
    const size_t width = type.width;
    all.values = WordsFor(context, n * width);
    for (const auto& [column, first, size] : parts) {
      CopyBytes(context, As<uint8_t>(all.values) + (first * width), column->values.data(),
                size * width);
    }
  }
  return all;
}

inline StoredRows MergeRows(const kst_context& context, TypeList types,
                            const std::list<StoredRows>& appends) {
  StoredRows all;
  std::vector<Part> parts;
  for (const StoredRows& rows : appends) {
    parts.push_back({nullptr, all.n, rows.n});
    all.n += rows.n;
    all.n_null += rows.n_null;
  }
  all.numbers = DeviceArray<uint32_t>(context, all.n);
  all.holders = DeviceArray<uint32_t>(context, all.n);
  auto part = parts.begin();
  for (const StoredRows& rows : appends) {
    const uint32_t first = (part++)->first;
    CopyBytes(context, all.numbers.data() + first, rows.numbers.data(), rows.n * sizeof(uint32_t));
    Launch(context, rows.n, AppendShifted<uint32_t>, rows.holders.data(), rows.n, first,
           all.holders.data() + first);
  }
  for (size_t c = 0; c < types.size(); ++c) {
    part = parts.begin();
    for (const StoredRows& rows : appends) (part++)->column = &rows.columns[c];
    all.columns.push_back(MergeColumn(context, *types[c], parts, all.n));
  }
  return all;
}

// Bounds what a row takes besides the bytes of its strings, even if it is appended alone.
inline uint64_t RowBytes(TypeList types) {
  constexpr uint64_t kBesideValue = 40;
  uint64_t bytes = 0;
  for (const kst_type* type : types)
    bytes += type->width + kBesideValue + RowBytes(Children(*type));
  return bytes;
}

// For each row of a batch its own index, or KST_NO_ROW if it has a null that equals nothing.
struct KnownRows {
  KnownRows(const kst_context& context, TypeList types, const std::vector<bool>& nulls_equal,
            const kst_batch& keys)
      : rows(context, keys.n_rows) {
    WriteNumbers(context, {}, keys.n_rows, rows.data());
    for (size_t c = 0; c < types.size(); ++c) {
      if (nulls_equal[c]) continue;
      const ColumnReader column(context, *types[c], keys, c);
      if (!MayBeNull(column.positions(), keys)) continue;
      if (n_null.size() == 0) n_null = DeviceArray<uint32_t>::Zeros(context, 1);
      Launch(context, keys.n_rows, MarkNullRows, column.positions(), keys.n_rows, rows.data(),
             n_null.data());
    }
  }

  DeviceArray<uint32_t> rows;
  DeviceArray<uint32_t> n_null;  // empty if there can be none
};

class KeyStore {
 public:
  // With kOnce, a lone dictionary of strings has each entry stored at one of the rows that use it.
  // Otherwise each row holds its own key.
  enum class Repeats : uint8_t { kEach, kOnce };

  // The most that it holds at once; see kst_join_memory_bound.
  static uint64_t MemoryBound(const JoinSettings& settings, uint64_t n_rows, uint64_t key_bytes) {
    constexpr uint64_t kScratchBytes = 16384;
    // The parts, and beside them either their merger or the scratch of an append.
    const uint64_t row_bytes = RowBytes(settings.build.columns()) + (2 * sizeof(uint32_t));
    return (2 * (((n_rows + 1) * row_bytes) + key_bytes)) + kScratchBytes;
  }

  KeyStore(const JoinSettings& settings, Repeats repeats)
      : settings_(&settings), repeats_(repeats) {}

  // An append in two steps, of which the second cannot fail. Many threads may take them at once.
  // The first waits for the stream once for each column of strings, and once if there may be nulls.
  std::list<StoredRows> Copy(const kst_context& context, const kst_batch& keys,
                             const RowNumbers& numbers) const {
    const TypeList types = settings_->build.columns();
    const uint32_t n = keys.n_rows;
    std::list<StoredRows> copy(1);
    StoredRows& rows = copy.front();
    rows.n = n;
    rows.numbers = DeviceArray<uint32_t>(context, n);
    WriteNumbers(context, numbers, n, rows.numbers.data());
    KnownRows known(context, types, settings_->nulls_equal, keys);
    rows.holders = std::move(known.rows);
    for (size_t c = 0; c < types.size(); ++c) {
      ThrowIfCancelled(context);
      const ColumnReader column(context, *types[c], keys, c);
      const int64_t n_entries = column.column().length;
      const bool shares = repeats_ == Repeats::kOnce && types[c]->id == KST_TYPE_DICTIONARY &&
                          n_entries <= kMostEntriesPerRow * n;
      if (shares) {
        const auto by_entry = NoRows<uint32_t>(context, n_entries);
        Launch(context, n, BytesChooseHolders, column.positions(), n, by_entry.data(),
               rows.holders.data());
      }
      rows.columns.push_back(Store(context, keys, column, shares ? rows.holders.data() : nullptr));
    }
    if (known.n_null.size() != 0) rows.n_null = ReadBack(context, known.n_null.data());
    return copy;
  }

  // Returns how many of the rows have a null that equals nothing.
  uint32_t Add(std::list<StoredRows> copy) noexcept {
    const uint32_t n_null = copy.front().n_null;
    const std::scoped_lock lock(mutex_);
    parts_.splice(parts_.end(), copy);
    return n_null;
  }

  // Makes one part of all the appends, which the functions below describe. A failure loses none.
  void Merge(const kst_context& context) {
    if (parts_.size() != 1) {
      std::list<StoredRows> merged;
      merged.push_back(MergeRows(context, settings_->stored.columns(), parts_));
      Synchronize(context);  // the parts may be freed on other streams than this one
      parts_ = std::move(merged);
    }
    views_.Point(settings_->stored.columns(), rows().columns, rows().n);
  }

  const StoredRows& rows() const { return parts_.front(); }
  std::span<const kst_column> columns() const { return views_.columns(); }
  RowNumbers numbers() const { return {.listed = rows().numbers.data()}; }

 private:
  const JoinSettings* settings_;
  Repeats repeats_;
  std::mutex mutex_;
  std::list<StoredRows> parts_;
  StoredViews views_;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_KEY_STORE_CUH_
