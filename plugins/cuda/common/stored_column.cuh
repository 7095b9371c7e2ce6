// A hash table's own copy of a key column, in the stored form of KeyTypes.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_STORED_COLUMN_CUH_
#define KEYSEAT_PLUGINS_CUDA_COMMON_STORED_COLUMN_CUH_

#include <algorithm>
#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "plugins/cuda/common/steps.cuh"

namespace keyseat::cuda {

// One column, or one field. Bitmaps are whole words, with their spare bits clear.
struct StoredColumn {
  DeviceArray<uint32_t> validity;  // empty if there can be no null
  DeviceArray<uint64_t> values;    // values, bits or offsets
  DeviceArray<uint64_t> data;
  uint64_t n_data_bytes = 0;
  std::vector<StoredColumn> fields;
};

// A longer dictionary would take more time to mark than its repeats can save.
inline constexpr int64_t kMostEntriesPerRow = 2;

static __global__ void BytesChooseHolders(Positions positions, uint32_t n, uint32_t* by_entry,
                                          uint32_t* holders) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const int64_t position = i < n ? positions(i) : -1;
  if (position >= 0) holders[i] = Claim(by_entry + (position - positions.offset), i);
}

// Without `values`, a row's bit says that it is not null.
static __global__ void StoreBits(const uint8_t* values, Positions positions, uint32_t n,
                                 uint32_t* words) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const int64_t position = i < n ? positions(i) : -1;
  const uint32_t word =
      __ballot_sync(kWholeWarp, position >= 0 && (values == nullptr || BitAt(values, position)));
  if (i < n && Lane() == 0) words[i / kWarpThreads] = word;
}

template <class Unit>
__global__ void StoreUnits(const Unit* values, Positions positions, uint32_t per_row,
                           uint64_t n_units, Unit* out) {
  const uint64_t unit = ThreadIndex();
  if (unit >= n_units) return;
  const uint64_t i = unit / per_row;
  const int64_t position = positions(static_cast<uint32_t>(i));
  out[unit] = position < 0 ? Unit{0} : values[(position * per_row) + (unit - (i * per_row))];
}

template <BytesLayout kLayout>
__global__ void BytesMeasure(Strings<kLayout> strings, Positions positions, const uint32_t* holders,
                             uint32_t n, uint64_t* sizes) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  if (i >= n) return;
  const int64_t position = holders == nullptr || holders[i] == i ? positions(i) : -1;
  sizes[i] = position < 0 ? 0 : strings[position].size;
}

// A thread fills one word, from however many strings, so their lengths do not matter.
template <BytesLayout kLayout>
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    BytesStore(Strings<kLayout> strings, Positions positions, const uint64_t* offsets, uint32_t n,
               uint64_t* words) {
  uint64_t at = ThreadIndex() * sizeof(uint64_t);
  const uint64_t end = std::min(at + sizeof(uint64_t), offsets[n]);
  if (at >= end) return;
  uint64_t word = 0;
  for (uint32_t i = LastNotAfter(offsets, 0U, n - 1, at); at < end;) {
    i = Gallop(offsets, i, n, at);
    const uint8_t* byte = strings[positions(i)].data + (at - offsets[i]);
    const uint64_t stop = std::min(end, offsets[size_t{i} + 1]);
#pragma unroll 1
    for (; at < stop; ++at) word |= uint64_t{*byte++} << (8 * (at % sizeof(uint64_t)));
  }
  words[ThreadIndex()] = word;
}

// Sets n bits from `first` on in a bitmap that was clear. No source stands for all ones.
static __global__ void AppendBits(const uint32_t* source, uint32_t n, uint32_t first,
                                  uint32_t* words) {
  const uint64_t i = ThreadIndex();
  if (i * 32 >= n) return;
  const uint64_t ones = n - (i * 32) >= 32 ? UINT32_MAX : (1U << (n % 32)) - 1;
  const uint64_t bits = (source == nullptr ? ones : source[i]) << (first % 32);
  words += (first / 32) + i;
  if (static_cast<uint32_t>(bits) != 0) atomicOr(words, static_cast<uint32_t>(bits));
  if (bits >> 32 != 0) atomicOr(words + 1, static_cast<uint32_t>(bits >> 32));
}

// KST_NO_ROW stays as it is.
template <class T>
__global__ void AppendShifted(const T* source, uint64_t n, T shift, T* out) {
  const uint64_t i = ThreadIndex();
  if (i < n) out[i] = source[i] == ~T{0} ? source[i] : source[i] + shift;
}

inline DeviceArray<uint64_t> WordsFor(const kst_context& context, uint64_t n_bytes) {
  return {context, CeilDiv(n_bytes, sizeof(uint64_t))};
}

template <class T>
T* As(const DeviceArray<uint64_t>& array) {
  return reinterpret_cast<T*>(array.data());
}

template <class Unit>
void StoreFixed(const kst_context& context, ColumnReader& column, StoredColumn& stored) {
  const uint32_t per_row = column.type().width / sizeof(Unit);
  const uint64_t n_units = uint64_t{column.n_rows()} * per_row;
  stored.values = WordsFor(context, n_units * sizeof(Unit));
  Launch(context, n_units, StoreUnits<Unit>, column.values<Unit>(per_row), column.positions(),
         per_row, n_units, As<Unit>(stored.values));
}

template <BytesLayout kLayout>
void StoreStrings(const kst_context& context, ColumnReader& column, const uint32_t* holders,
                  StoredColumn& stored) {
  const uint32_t n = column.n_rows();
  const Strings<kLayout> strings = column.strings<kLayout>();
  stored.values = DeviceArray<uint64_t>(context, PrefixSumLength(n));
  uint64_t* offsets = stored.values.data();
  Launch(context, n, BytesMeasure<kLayout>, strings, column.positions(), holders, n, offsets);
  PrefixSum(context, offsets, n);
  stored.n_data_bytes = ReadBack(context, offsets + n);
  stored.data = WordsFor(context, stored.n_data_bytes);
  Launch(context, stored.data.size(), BytesStore<kLayout>, strings, column.positions(), offsets, n,
         stored.data.data());
}

// With `holders`, a string that another row holds is stored as an empty one.
inline StoredColumn Store(const kst_context& context, const kst_batch& keys, ColumnReader column,
                          const uint32_t* holders) {
  const kst_type& type = column.type();
  const uint32_t n = keys.n_rows;
  StoredColumn stored;
  if (type.id == KST_TYPE_NULL) return stored;
  if (MayBeNull(column.positions(), keys)) {
    stored.validity = DeviceArray<uint32_t>(context, CeilDiv(n, 32));
    Launch(context, n, StoreBits, nullptr, column.positions(), n, stored.validity.data());
  }
  if (type.id == KST_TYPE_STRUCT) {
    for (size_t f = 0; f < type.n_children; ++f) {
      stored.fields.push_back(Store(context, keys, column.Field(f), nullptr));
    }
  } else if (type.id == KST_TYPE_BOOL) {
    stored.values = WordsFor(context, BitmapBytes(n));
    Launch(context, n, StoreBits, static_cast<const uint8_t*>(column.column().values),
           column.positions(), n, As<uint32_t>(stored.values));
  } else if (IsBytes(type)) {
    WithLayout(LayoutOf(type), [&]<BytesLayout kLayout>() {
      StoreStrings<kLayout>(context, column, holders, stored);
    });
  } else if (type.width % 8 == 0) {
    StoreFixed<uint64_t>(context, column, stored);
  } else if (type.width % 4 == 0) {
    StoreFixed<uint32_t>(context, column, stored);
  } else {
    StoreFixed<uint8_t>(context, column, stored);
  }
  return stored;
}

// Stored columns, as other kernels read them.
class StoredViews {
 public:
  void Point(TypeList types, const std::vector<StoredColumn>& stored, uint32_t n_rows) {
    nodes_.clear();
    columns_ = View(types, stored, n_rows);
  }

  std::span<const kst_column> columns() const { return columns_; }

 private:
  std::span<const kst_column> View(TypeList types, const std::vector<StoredColumn>& stored,
                                   uint32_t n_rows) {
    std::vector<kst_column>& views = nodes_.emplace_back(types.size());
    for (size_t c = 0; c < types.size(); ++c) {
      kst_column& view = views[c];
      view.length = n_rows;
      view.validity = reinterpret_cast<const uint8_t*>(stored[c].validity.data());
      view.values = stored[c].values.data();
      view.data = stored[c].data.data();
      view.children = View(Children(*types[c]), stored[c].fields, n_rows).data();
      view.n_children = static_cast<uint32_t>(types[c]->n_children);
    }
    return views;
  }

  std::list<std::vector<kst_column>> nodes_;
  std::span<const kst_column> columns_;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_STORED_COLUMN_CUH_
