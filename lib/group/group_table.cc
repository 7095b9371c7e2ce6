#include "lib/group/group_table.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "keyseat/abi/group.h"

namespace keyseat::lib {

BoundKeys::BoundKeys(const Registry& registry, kst_device device, const TypePtr& rows,
                     std::vector<size_t> key_places, const Choice& choice, InputLifetime lifetime)
    : places(std::move(key_places)),
      kernel(registry.Bind({KST_OP_GROUP, device, {SelectColumns(rows, places)}, choice})),
      copier(registry, device, rows, choice, lifetime) {}

std::vector<kst_column> BoundKeys::KeysOf(const Batch& rows) const {
  std::vector<kst_column> keys;
  keys.reserve(places.size());
  for (const size_t place : places) keys.push_back(rows.columns[place]);
  return keys;
}

GroupTable::GroupTable(const BoundKeys& keys)
    : keys_(keys),
      index_(nullptr, keys.kernel->functions<kst_group_functions>().table_destroy),
      rows_{keys.copier.signature(), {}, keys.kernel->descriptor.device} {}

void GroupTable::Assign(const kst_context& context, const Batch& rows, const uint32_t* selection,
                        uint32_t n, uint32_t* groups) {
  if (n == 0) return;
  if (n > UINT32_MAX - size_) {
    throw Unsupported("a table's groups and a batch's rows must be fewer than 2^32 together; ",
                      "partition the rows");
  }
  try {
    if (index_ == nullptr) CreateIndex(context);
    const uint32_t n_new = Index(context, rows, selection, n, groups);
    if (n_new == 0) return;
    CombineShortBatches(context);
    const bool is_all_new = selection == nullptr && n_new == rows.n_rows;
    std::vector<Batch> added = is_all_new && keys_.copier.lifetime() == InputLifetime::kWholeCall
                                   ? std::vector{rows}
                                   : keys_.copier.Copy(context, rows, new_rows_.data(), n_new);
    rows_.batches.insert(rows_.batches.end(), std::make_move_iterator(added.begin()),
                         std::make_move_iterator(added.end()));
    size_ += n_new;
  } catch (...) {
    DropIndex();  // it may have groups whose rows were not copied
    throw;
  }
}

void GroupTable::DropIndex() {
  index_ = nullptr;
  new_rows_ = {};
}

uint32_t GroupTable::Index(const kst_context& context, const Batch& rows, const uint32_t* selection,
                           uint32_t n, uint32_t* groups) {
  new_rows_.reset(n);
  const std::vector<kst_column> columns = keys_.KeysOf(rows);
  const kst_batch batch = BatchOf(columns, n, selection);
  kst_assignment out = {sizeof out, 0, groups, new_rows_.data()};
  keys_.kernel->CallOn(index_.get(), &kst_group_functions::assign, context, n, &batch, &out);
  return out.n_new;
}

// The rows are distinct and in order, so they get the numbers that they had.
void GroupTable::CreateIndex(const kst_context& context) {
  void* index = nullptr;
  keys_.kernel->Call(&kst_group_functions::table_create, context, 0, &index);
  index_.reset(index);
  new_rows_ = Buffer<uint32_t>(DataMemory(context));
  Buffer<uint32_t> groups(DataMemory(context));
  for (const Batch& batch : rows_.batches) {
    ThrowIfCancelled(context);
    groups.reset(batch.n_rows);
    Index(context, batch, nullptr, batch.n_rows, groups.data());
  }
}

// A batch costs some hundred bytes for each column, and time in whatever reads the result.
void GroupTable::CombineShortBatches(const kst_context& context) {
  constexpr uint32_t kShortRows = 4096;
  constexpr size_t kMostShortBatches = 32;
  std::vector<Batch>& batches = rows_.batches;
  if (!batches.empty() && batches.back().n_rows >= kShortRows) n_settled_ = batches.size();
  if (batches.size() - n_settled_ < kMostShortBatches) return;
  std::vector<Batch> combined =
      keys_.copier.Combine(context, std::span(batches).subspan(n_settled_));
  batches.reserve(n_settled_ + combined.size());
  batches.resize(n_settled_);
  std::ranges::move(combined, std::back_inserter(batches));
  n_settled_ = batches.size() - (batches.back().n_rows < kShortRows ? 1 : 0);
}

}  // namespace keyseat::lib
