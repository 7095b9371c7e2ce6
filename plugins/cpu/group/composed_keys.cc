// Keys of any type, through the registry's hash and equality kernels. A row's 64-bit hash is
// numbered as a word, and the row is compared with a stored copy of the first key that had it.
#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "keyseat/internal/key_store.hpp"
#include "keyseat/kernel/join_hash.hpp"
#include "plugins/cpu/group/numberer.h"
#include "plugins/cpu/group/word_table.h"

namespace keyseat::cpu {
namespace {

struct ComposedHelpers {
  ComposedHelpers(const Binding& binding, const kst_type& column)
      : type(&column),
        stored_types({&type, 1}),
        hash(BindJoinHashes(binding, {&type, 1}, {&type, 1})[0]),
        equal(binding.BindEqual({&type, 1}, stored_types.columns(), {HasOtherNulls(column)})) {}

  const kst_type* type;
  StoredTypes stored_types;
  Helper<kst_hash_functions> hash;
  Helper<kst_equal_functions> equal;
};

class ComposedKeys final : public Numberer {
 public:
  ComposedKeys(const KeySettings& settings, const ComposedHelpers& helpers,
               const kst_allocator& allocator)
      : helpers_(&helpers),
        hash_mask_(settings.collide ? 0 : UINT64_MAX),
        words_(settings.loops, allocator, WordHasher::Seeded(this), 1),
        store_(allocator, helpers.stored_types) {}

  void Number(const kst_context& context, const KeyRows& given, uint32_t* numbers) override {
    const KeyRows rows = HasOtherNulls(*helpers_->type) ? given : given.WithOwnNulls();
    // The rows that have no number yet: where each is in the block, and in the column.
    PerKey<uint32_t> places;
    PerKey<uint32_t> selection;
    uint32_t n = 0;
    for (uint32_t i = 0; i < rows.n; ++i) {
      numbers[i] = 0;
      places[n] = i;
      selection[n] = rows.picks == nullptr ? i : rows.picks[i];
      n += !rows.nulls.Has(i);
    }
    if (n == 0) return;
    const kst_column column = Slice(*rows.column, rows.first, rows.column->length - rows.first);
    kst_batch batch = BatchOf({&column, 1}, n, selection.data());
    PerKey<uint64_t> hashes;
    helpers_->hash.Call(&kst_hash_functions::hash, context, n, &batch, hashes.data());
    for (uint32_t i = 0; i < n; ++i) hashes[i] &= hash_mask_;

    // A row whose word belongs to another key tries again, with the next word of its sequence.
    while (batch.n_rows != 0) {
      PerKey<uint32_t> found;
      std::array<uint8_t, BitmapBytes(kKeyRows)> is_equal;
      FindOrStore(batch, hashes, found);
      const kst_batch stored = BatchOf(store_.View(), batch.n_rows, found.data());
      helpers_->equal.Call(&kst_equal_functions::equal, context, batch.n_rows, &batch, &stored,
                           is_equal.data());
      n = std::exchange(batch.n_rows, 0);
      for (uint32_t i = 0; i < n; ++i) {
        numbers[places[i]] = found[i];
        if (is_first_[i] || GetBit(is_equal.data(), i)) continue;
        places[batch.n_rows] = places[i];
        selection[batch.n_rows] = selection[i];
        hashes[batch.n_rows++] = hashes[i] + kWordSeed;
      }
    }
  }

  uint32_t size() const override { return words_.size(); }

 private:
  void FindOrStore(const kst_batch& batch, const PerKey<uint64_t>& hashes,
                   PerKey<uint32_t>& found) {
    std::copy_n(hashes.begin(), batch.n_rows, words_.block()[0].begin());
    words_.Number(batch.n_rows, found.data());
    PerKey<uint32_t> new_rows;
    uint32_t n_new = 0;
    for (uint32_t i = 0; i < batch.n_rows; ++i) {
      new_rows[n_new] = batch.selection[i];
      is_first_[i] = found[i] == store_.size() + n_new;
      n_new += is_first_[i];
    }
    store_.Append(batch, {new_rows.data(), n_new});
  }

  const ComposedHelpers* helpers_;
  uint64_t hash_mask_;
  WordTable words_;
  KeyStore store_;
  // The rows that FindOrStore stored. They are done even if a plugin's key does not equal itself.
  std::array<bool, kKeyRows> is_first_ = {};
};

}  // namespace

NumbererPlan PlanComposedKeys(const Binding& binding, const KeySettings& settings,
                              const kst_type& type) {
  return [&settings, helpers = std::make_shared<const ComposedHelpers>(binding, type)](
             const kst_allocator& allocator) {
    return std::make_unique<ComposedKeys>(settings, *helpers, allocator);
  };
}

}  // namespace keyseat::cpu
