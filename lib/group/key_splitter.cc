#include "lib/group/key_splitter.h"

#include <algorithm>
#include <utility>

#include "keyseat/abi/order.h"
#include "lib/arrow/table.h"

namespace keyseat::lib {
namespace {

// Hosts split their rows by the first levels, which would leave most partitions empty.
constexpr uint32_t kPartitionLevel = 0x6772'6F75;
// A column spreads rows evenly if no partition has a quarter more than its share.
constexpr uint64_t kMostQuartersOfShare = 5;

}  // namespace

KeySplitter::Parts::Parts(const kst_context& context)
    : of_rows(DataMemory(context)), rows(DataMemory(context)) {}

KeySplitter::KeySplitter(const Registry& registry, kst_device device, TypePtr keys, Choice choice,
                         uint32_t n_parts)
    : registry_(registry),
      device_(device),
      keys_(std::move(keys)),
      choice_(std::move(choice)),
      n_parts_(n_parts),
      by_all_(BindPartition(keys_)) {}

void KeySplitter::Split(const kst_context& context, const kst_batch& keys, Parts& parts) const {
  if (const std::scoped_lock lock(mutex_); !chosen_) chosen_ = Choose(context, keys, parts);
  SplitBy(*chosen_, context, keys, parts);
}

KernelPtr KeySplitter::BindPartition(const TypePtr& signature) const {
  return registry_.Bind({KST_OP_PARTITION, device_, {signature}, choice_});
}

KeySplitter::Hashing KeySplitter::Choose(const kst_context& context, const kst_batch& keys,
                                         Parts& parts) const {
  Hashing best = {by_all_, 0, keys.n_columns};
  uint64_t most_rows = kMostQuartersOfShare * keys.n_rows / (4 * uint64_t{n_parts_});
  for (size_t c = 0; c < keys.n_columns && keys.n_columns > 1; ++c) {
    if (!IsFixedWidth(*keys_->children[c])) continue;
    Hashing one = {BindPartition(SelectColumns(keys_, {&c, 1})), c, 1};
    SplitBy(one, context, keys, parts);
    uint64_t largest = 0;
    for (size_t p = 0; p < n_parts_; ++p) largest = std::max(largest, parts.Selection(p).size());
    if (largest >= most_rows) continue;
    most_rows = largest;
    best = std::move(one);
  }
  return best;
}

void KeySplitter::SplitBy(const Hashing& hashing, const kst_context& context, const kst_batch& keys,
                          Parts& parts) const {
  const uint32_t n = keys.n_rows;
  const kst_batch hashed = BatchOf(Columns(keys).subspan(hashing.first, hashing.n_columns), n);
  parts.of_rows.reset(n);
  parts.rows.reset(n);
  parts.starts.resize(n_parts_ + 1);
  hashing.partition->Call(&kst_partition_functions::assign, context, n, &hashed, n_parts_,
                          kPartitionLevel, parts.of_rows.data());
  hashing.partition->Call(&kst_partition_functions::group, context, 0, parts.of_rows.data(),
                          nullptr, n, n_parts_, parts.rows.data(), parts.starts.data());
}

}  // namespace keyseat::lib
