#include "plugins/cpu/group/aggregate/grouped_block.h"

#include <bit>
#include <cstring>
#include <numeric>

namespace keyseat::cpu::aggregate {
namespace {

constexpr PerRow<uint32_t> kZeros = {};

template <class From, class To>
const void* Convert(const GroupedBlock& block, const kst_column& column, To* __restrict scratch) {
  block.ForAll(column, [=, values = column.values](size_t i, int64_t at) {
    scratch[i] = static_cast<To>(Load<From>(values, at));
  });
  return scratch;
}

template <int64_t kWords>
bool NarrowRows(const GroupedBlock& block, const kst_column& column, int64_t* __restrict scratch) {
  int64_t lost = 0;
  block.ForAll(column, [&lost, scratch, values = column.values](size_t i, int64_t at) {
    const auto low = Load<int64_t>(values, kWords * at);
    for (int64_t w = 1; w < kWords; ++w)
      lost |= Load<int64_t>(values, (kWords * at) + w) ^ (low >> 63);
    scratch[i] = low;
  });
  return lost == 0;
}

}  // namespace

kst_column FieldOf(const kst_column& column, size_t index) {
  kst_column field = column.children[index];
  field.offset += column.offset;
  field.flags = column.flags;
  field.validity = nullptr;
  return field;
}

GroupedBlock::GroupedBlock(const Loops& loops, const kst_batch& batch, const kst_grouped_rows& rows,
                           uint64_t start)
    : loops_(loops),
      start_(static_cast<int64_t>(start)),
      n_(static_cast<uint32_t>(std::min<uint64_t>(kRows, batch.n_rows - start))),
      n_groups_(rows.groups == nullptr ? 1 : rows.n_groups),
      selection_(batch.selection == nullptr ? nullptr : batch.selection + start),
      groups_(n_groups_ == 1 ? kZeros.data() : rows.groups + start) {}

const uint32_t* GroupedBlock::PicksIn(const kst_column& column) const {
  return IsConstant(column) ? kZeros.data() : selection_;
}

const void* GroupedBlock::Consecutive(const kst_type& type, const kst_column& column) const {
  if (PicksIn(column) != nullptr) return nullptr;
  return static_cast<const char*>(column.values) + ((column.offset + start_) * type.width);
}

const void* GroupedBlock::ReadIntegers(const kst_type& type, const kst_column& column,
                                       PerRow<int64_t>& scratch) const {
  int64_t* out = scratch.data();
  if (const void* values = Consecutive(type, column)) {
    if (type.width == 8) return values;
    if (type.width == 16) return loops_.narrow(values, n_, out) ? out : nullptr;
    if (type.width == 4 && type.id != KST_TYPE_UINT) {
      loops_.widen_int32(values, n_, out);
      return out;
    }
  }
  if (type.width == 16) return NarrowRows<2>(*this, column, out) ? out : nullptr;
  if (type.width == 24) return NarrowRows<3>(*this, column, out) ? out : nullptr;
  return WithInteger(type, [&]<class T>() { return Convert<T>(*this, column, out); });
}

const void* GroupedBlock::ReadFloats(const kst_type& type, const kst_column& column,
                                     PerRow<double>& scratch) const {
  if (const void* values = Consecutive(type, column)) {
    if (type.width == 8) return values;
    loops_.widen_floats(values, n_, scratch.data());
    return scratch.data();
  }
  return type.width == 8 ? Convert<double>(*this, column, scratch.data())
                         : Convert<float>(*this, column, scratch.data());
}

// The last row takes the place of each null one, so the work follows the number of nulls.
const void* GroupedBlock::DropNulls(const kst_column& column, const void* values, void* scratch) {
  if (column.validity == nullptr) return values;
  const uint32_t* picks = PicksIn(column);
  const uint32_t n_words = (n_ + 63) / 64;
  std::array<uint64_t, kRows / 64> nulls;
  uint64_t any_null = 0;
  for (uint32_t w = 0; w < n_words; ++w) {
    const uint32_t size = std::min(n_ - (64 * w), 64U);
    uint64_t valid = 0;
    if (picks == nullptr) {
      valid = LoadBits(column.validity, column.offset + start_ + (64 * w), size);
    } else {
      for (uint32_t i = size; i-- > 0;) {
        valid = (2 * valid) + GetBit(column.validity, column.offset + picks[(64 * w) + i]);
      }
    }
    any_null |= nulls[w] = ~valid & LowBits(size);
  }
  if (any_null == 0) return values;
  if (values != nullptr && values != scratch) std::memcpy(scratch, values, n_ * sizeof(uint64_t));
  std::copy_n(groups_, n_, kept_groups_.data());
  groups_ = kept_groups_.data();
  size_t n = n_;
  for (size_t w = n_words; w-- > 0;) {
    for (uint64_t rest = nulls[w]; rest != 0;) {
      const int bit = 63 - std::countl_zero(rest);
      rest ^= uint64_t{1} << bit;
      const size_t i = (64 * w) + bit;
      kept_groups_[i] = kept_groups_[--n];
      if (values != nullptr) Store(scratch, i, Load<uint64_t>(scratch, n));
    }
  }
  n_ = n;
  return values == nullptr ? nullptr : scratch;
}

CombinedRows::CombinedRows(const GroupedBlock& block) : block_(block) {
  if (block.n_groups_ == 1) {
    n_ = 1;
    groups_[0] = 0;
    ends_[0] = block.size();
    return;
  }
  if (block.size() < 2 * kFewGroups) return;
  n_ = block.loops_.find_runs(block.groups(), block.size(), ends_.data());
  if (block.n_groups_ <= kFewGroups && (n_ == 0 || n_ > kFewGroups)) {
    n_ = block.n_groups_;
    are_runs_ = false;
    std::iota(groups_.begin(), groups_.begin() + n_, 0);
    return;
  }
  for (uint32_t run = 0; run < n_; ++run) groups_[run] = block.groups()[ends_[run] - 1];
}

CombinedRows::Values<int64_t> CombinedRows::Count() const {
  Values<int64_t> counts;
  if (are_runs_) {
    std::adjacent_difference(ends_.begin(), ends_.begin() + n_, counts.begin());
  } else {
    block_.loops_.count_by_group(block_.groups(), block_.size(), n_, counts.data());
  }
  return counts;
}

}  // namespace keyseat::cpu::aggregate
