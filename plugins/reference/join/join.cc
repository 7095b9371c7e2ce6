// Sorts the build's keys by their encoding, and searches them for each probe row. It has no hash.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/key_checks.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/kernel/type.hpp"
#include "keyseat/plugin.hpp"
#include "plugins/common/types.h"
#include "plugins/reference/equal/encoding.h"
#include "plugins/reference/kernels.h"

namespace keyseat::reference {
namespace {

// The longest encoding of a value, less the bytes of its strings and the elements of its lists.
uint64_t OwnBytes(const kst_type& type) {
  constexpr uint64_t kBeyondWidth = 17;  // as for an int8, which takes 1 + 8 + 1 + 8
  if (type.id == KST_TYPE_DICTIONARY) return OwnBytes(*type.children[1]);
  if (type.id <= KST_TYPE_BOOL) return 1;
  if (IsFixedWidth(type)) return kBeyondWidth + type.width;
  if (IsBytes(type) || IsList(type)) return 1 + sizeof(uint64_t);
  uint64_t bytes = 1;
  for (const kst_type* child : Children(type)) bytes += OwnBytes(*child);
  return bytes;
}

// The most bytes that one byte of Arrow's adds to those. An element of a list can be a single bit.
uint64_t Expansion(const kst_type& type) {
  uint64_t most = IsList(type) ? 8 * OwnBytes(*type.children[0]) : 1;
  for (const kst_type* child : Children(type)) most = std::max(most, Expansion(*child));
  return most;
}

// A growing list of keys of one signature, encoded so that two are equal exactly if their bytes
// are.
class EncodedKeys {
 public:
  EncodedKeys(const kst_allocator& allocator, TypeList types)
      : types_(types), bytes_(allocator), ends_(allocator) {}

  // `key_bytes` is as for kst_join_memory_bound.
  static uint64_t MemoryBound(TypeList types, uint64_t n_keys, uint64_t key_bytes);

  // `row` is counted before selection. If it throws, the list must be truncated.
  void Add(const kst_batch& batch, uint32_t row);
  void Truncate(size_t n_keys);

  std::string_view Key(size_t key) const { return Values(key * types_.size(), types_.size()); }
  std::string_view Column(size_t key, size_t c) const {
    return Values((key * types_.size()) + c, 1);
  }
  uint64_t bytes_held() const { return bytes_.bytes_held() + ends_.bytes_held(); }

 private:
  uint64_t StartOf(size_t value) const { return value == 0 ? 0 : ends_[value - 1]; }
  std::string_view Values(size_t first, size_t n) const {
    return {bytes_.data() + StartOf(first), bytes_.data() + StartOf(first + n)};
  }

  TypeList types_;
  Buffer<char> bytes_;
  Buffer<uint64_t> ends_;  // of each column of each key
};

uint64_t EncodedKeys::MemoryBound(TypeList types, uint64_t n_keys, uint64_t key_bytes) {
  const kst_type signature = SignatureOf(types);
  const Uint128 bytes =
      (Uint128{key_bytes} * Expansion(signature)) +
      (Uint128{n_keys} * (OwnBytes(signature) + (types.size() * sizeof(uint64_t))));
  return GrowthBound(static_cast<uint64_t>(std::min<Uint128>(bytes, UINT64_MAX / 8)));
}

void EncodedKeys::Add(const kst_batch& batch, uint32_t row) {
  for (size_t c = 0; c < types_.size(); ++c) {
    Encode(*types_[c], batch.columns[c], row, bytes_);
    ends_.push_back(bytes_.size());
  }
}

void EncodedKeys::Truncate(size_t n_keys) {
  ends_.resize(n_keys * types_.size());
  bytes_.resize(StartOf(ends_.size()));
}

// Build rows, by their places in the order of appending.
using Places = std::span<const uint32_t>;

struct Join {
  explicit Join(const Binding& binding)
      : probe(binding.columns(0)), build(binding.columns(1)), nulls_equal(binding.nulls_equal()) {
    RequireStorageKeys(probe);
    RequireStorageKeys(build);
  }

  uint64_t MemoryBound(const kst_context& /*context*/, uint64_t n_rows, uint64_t key_bytes) const {
    return EncodedKeys::MemoryBound(build, n_rows, key_bytes) +
           GrowthBound(2 * sizeof(uint32_t) * n_rows);
  }

  std::unique_ptr<JoinTable> NewTable(const kst_context& context) const;

  // Whether the column is a null that equals nothing.
  bool IsUnknown(const EncodedKeys& keys, size_t key, size_t c) const {
    return !nulls_equal[c] && keys.Column(key, c) == kEncodedNull;
  }

  bool HasUnknown(const EncodedKeys& keys, size_t key) const {
    for (size_t c = 0; c < nulls_equal.size(); ++c) {
      if (IsUnknown(keys, key, c)) return true;
    }
    return false;
  }

  TypeList probe;
  TypeList build;
  std::vector<bool> nulls_equal;
};

class Table final : public JoinTable {
 public:
  Table(const Join& join, const kst_allocator& allocator)
      : join_(&join), keys_(allocator, join.build), numbers_(allocator), sorted_(allocator) {}

  void Append(const kst_context& context, const kst_batch& keys, uint32_t first_row,
              const uint32_t* row_numbers) override {
    const std::scoped_lock lock(mutex_);
    const size_t n_before = numbers_.size();
    uint64_t n_null_rows = 0;
    try {
      for (uint32_t i = 0; i < keys.n_rows; ++i) {
        PollNowAndThen(context, i);
        const uint32_t row = RowAt(keys, i);
        keys_.Add(keys, row);
        numbers_.push_back(row_numbers != nullptr ? row_numbers[row] : first_row + row);
        if (join_->HasUnknown(keys_, n_before + i)) ++n_null_rows;
      }
    } catch (...) {
      keys_.Truncate(n_before);
      numbers_.resize(n_before);
      throw;
    }
    n_null_rows_ += n_null_rows;
  }

  void Finish(const kst_context& context) override {
    sorted_.resize(numbers_.size());
    std::iota(sorted_.begin(), sorted_.end(), 0);
    uint32_t* known_end = std::partition(sorted_.begin(), sorted_.end(), [&](uint32_t place) {
      return !join_->HasUnknown(keys_, place);
    });
    uint64_t n_steps = 0;
    std::sort(sorted_.begin(), known_end, [&](uint32_t a, uint32_t b) {
      PollNowAndThen(context, n_steps++);
      return std::pair(keys_.Key(a), a) < std::pair(keys_.Key(b), b);
    });
    const Places known = Known();
    for (size_t i = 0; i < known.size(); ++i) {
      if (i == 0 || keys_.Key(known[i]) != keys_.Key(known[i - 1])) ++n_distinct_;
    }
    shape_ = "sorted";
  }

  void Describe(kst_build_info& info) const noexcept override {
    const std::scoped_lock lock(mutex_);
    info.bytes = keys_.bytes_held() + numbers_.bytes_held() + sorted_.bytes_held();
    info.rows = numbers_.size();
    info.null_rows = n_null_rows_;
    info.distinct_keys = n_distinct_;
    info.shape = shape_;
  }

  std::unique_ptr<JoinCursor> NewCursor(const kst_context& context) const override;

  // The next three functions take a list of one probe key.

  Places EqualTo(const EncodedKeys& probe) const {
    if (join_->HasUnknown(probe, 0)) return {};
    return std::ranges::equal_range(Known(), probe.Key(0), {},
                                    [&](uint32_t place) { return keys_.Key(place); });
  }

  // The rows for which either side has a null.
  Places WithANullBeside(const EncodedKeys& probe) const {
    const Places all = sorted_;
    return join_->HasUnknown(probe, 0) ? all : all.last(n_null_rows_);
  }

  bool IsEqualButForNulls(const EncodedKeys& probe, uint32_t place) const {
    for (size_t c = 0; c < join_->build.size(); ++c) {
      if (join_->IsUnknown(probe, 0, c) || join_->IsUnknown(keys_, place, c)) continue;
      if (probe.Column(0, c) != keys_.Column(place, c)) return false;
    }
    return true;
  }

  size_t size() const { return numbers_.size(); }
  uint32_t NumberOf(uint32_t place) const { return numbers_[place]; }

 private:
  Places Known() const { return Places(sorted_).first(sorted_.size() - n_null_rows_); }

  const Join* join_;
  mutable std::mutex mutex_;
  EncodedKeys keys_;
  Buffer<uint32_t> numbers_;
  Buffer<uint32_t> sorted_;  // places by their keys, and then those with a null that equals nothing
  uint64_t n_null_rows_ = 0;
  uint64_t n_distinct_ = 0;
  const char* shape_ = "";
};

class Cursor final : public JoinCursor {
 public:
  Cursor(const Join& join, const Table& table, const kst_allocator& allocator)
      : table_(&table), key_(allocator, join.probe), reported_(allocator) {}

  void Start(const kst_context& /*context*/, const kst_batch& keys, uint32_t first_row,
             kst_match_mode mode) override {
    reported_.reset(mode == KST_MATCH_NEW ? table_->size() : 0);
    reported_.fill(false);
    keys_ = keys;
    first_row_ = first_row;
    mode_ = mode;
    n_probed_ = 0;
    candidates_ = {};
  }

  void Next(const kst_context& context, kst_pairs& pairs) override {
    for (pairs.count = 0; SeekPair(context) && pairs.count < pairs.capacity; ++pairs.count) {
      pairs.probe_rows[pairs.count] = first_row_ + RowAt(keys_, n_probed_ - 1);
      pairs.build_rows[pairs.count] = table_->NumberOf(candidates_.front());
      Pass(1);
    }
    pairs.finished = candidates_.empty() ? 1 : 0;
  }

  uint64_t Count(const kst_context& context) override {
    uint64_t count = 0;
    while (SeekPair(context)) {
      const size_t n = mode_ == KST_MATCH_ALL || mode_ == KST_MATCH_NEW ? candidates_.size() : 1;
      count += n;
      Pass(n);
    }
    return count;
  }

 private:
  bool finds_unknown() const {
    return mode_ == KST_MATCH_UNKNOWN || mode_ == KST_MATCH_ANY_UNKNOWN;
  }

  // Moves past n pairs.
  void Pass(size_t n) {
    const bool wants_one = mode_ == KST_MATCH_FIRST || mode_ == KST_MATCH_ANY_UNKNOWN;
    candidates_ = wants_one ? Places() : candidates_.subspan(n);
  }

  // Goes on until the first candidate makes a pair. False at the end of the batch.
  bool SeekPair(const kst_context& context) {
    while (true) {
      PollNowAndThen(context, n_steps_++);
      if (candidates_.empty()) {
        if (n_probed_ == keys_.n_rows) return false;
        ProbeNextRow();
      } else if (finds_unknown() && !table_->IsEqualButForNulls(key_, candidates_.front())) {
        candidates_ = candidates_.subspan(1);
      } else {
        return true;
      }
    }
  }

  void ProbeNextRow() {
    key_.Truncate(0);
    key_.Add(keys_, RowAt(keys_, n_probed_));
    ++n_probed_;
    candidates_ = finds_unknown() ? table_->WithANullBeside(key_) : table_->EqualTo(key_);
    if (mode_ == KST_MATCH_NEW && !candidates_.empty() &&
        std::exchange(reported_[candidates_.front()], true)) {
      candidates_ = {};
    }
  }

  const Table* table_;
  EncodedKeys key_;        // of the row that was probed last
  Places candidates_;      // what is left of that row's
  Buffer<bool> reported_;  // for KST_MATCH_NEW, at the first row of each key given in this batch
  kst_batch keys_ = {};
  uint32_t first_row_ = 0;
  kst_match_mode mode_ = KST_MATCH_ALL;
  uint32_t n_probed_ = 0;
  uint64_t n_steps_ = 0;
};

std::unique_ptr<JoinCursor> Table::NewCursor(const kst_context& context) const {
  return std::make_unique<Cursor>(*join_, *this, *context.allocator);
}

std::unique_ptr<JoinTable> Join::NewTable(const kst_context& context) const {
  return std::make_unique<Table>(*this, *context.allocator);
}

}  // namespace

void AddJoinKernels(PluginBuilder& plugin) {
  plugin.Add<JoinOperation<Join>>(
      Fallback("join", "(any?...)", "nulls_equal null_aware mixed_kinds"));
  AddJoinRowsKernel(plugin);
}

}  // namespace keyseat::reference
