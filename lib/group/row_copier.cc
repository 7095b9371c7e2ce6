#include "lib/group/row_copier.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "lib/ops/columns.h"
#include "lib/ops/gather.h"
#include "lib/ops/ordered/merge.h"

namespace keyseat::lib {

RowCopier::RowCopier(const Registry& registry, kst_device device, TypePtr signature,
                     const Choice& choice, InputLifetime lifetime)
    : signature_(std::move(signature)), lifetime_(lifetime) {
  const auto bind = [&](const TypePtr& type, bool detach) {
    const Choice helper = detach ? choice.ForHelper().With("detach", "1") : choice.ForHelper();
    return BindColumn(registry, KST_OP_GATHER, device, type, helper);
  };
  for (const TypePtr& type : ChildrenOf(signature_)) {
    // A table's dictionary stays as it is, with its unused entries.
    const bool detaches = lifetime == InputLifetime::kOneBatch ||
                          (type->id != KST_TYPE_DICTIONARY && !HasOrderedDictionary(*type));
    columns_.push_back({bind(type, detaches), detaches});
  }
  if (lifetime == InputLifetime::kWholeCall) return;
  for (const Path& path : OrderedDictionaries(*signature_)) {
    const Path entries = path.Child(*TypeAt(signature_, path), 1);
    ordered_.push_back({entries, bind(TypeAt(signature_, entries), true)});
  }
}

std::vector<Batch> RowCopier::Copy(const kst_context& context, const Batch& from,
                                   const uint32_t* rows, uint32_t n) const {
  const Array numbers =
      rows == nullptr ? UploadSequence(context, n) : Array{ColumnOfValues(rows, n), nullptr};
  Table source = {signature_, {from}, context.device};
  if (lifetime_ == InputLifetime::kOneBatch) std::ranges::fill(source.batches[0].owners, nullptr);
  std::vector<Batch> copies = GatherRows(context, source, numbers.view);
  for (Batch& copy : copies) {
    for (const auto& [path, gather] : ordered_) {
      const Array entries = PartAt(copy, path);
      const auto n_entries = static_cast<uint32_t>(entries.view.length);
      Table all = {gather->signatures[0], {}, context.device};
      if (n_entries != 0) all.batches.push_back(Batch::Of(entries));
      // A gather cannot make an array of no rows, so that is a slice of one null.
      const Array sequence = n_entries == 0 ? UploadNumbers(context, {&kNoRank, 1})
                                            : UploadSequence(context, n_entries);
      const Array own = GatherArray(*gather, context, all, sequence.view, /*detach=*/true);
      SetPartAt(copy, path, own.Rows(0, n_entries));
    }
  }
  return copies;
}

std::vector<Batch> RowCopier::Combine(const kst_context& context,
                                      std::span<const Batch> batches) const {
  const Table source = {signature_, {batches.begin(), batches.end()}, context.device};
  if (HasOrderedDictionary(*signature_)) return source.batches;
  return GatherRows(context, source, UploadSequence(context, source.n_rows()).view);
}

std::vector<Batch> RowCopier::GatherRows(const kst_context& context, const Table& source,
                                         const kst_column& rows) const {
  const auto n = static_cast<uint32_t>(rows.length);
  std::vector<std::vector<Array>> arrays;
  for (const auto& [gather, detaches] : columns_) {
    const GatherSource column(source, arrays.size(), detaches);
    arrays.push_back(GatherArrays(context, *gather, column, rows));
  }
  std::vector<Batch> batches;
  AppendBatches(arrays, n, batches);
  return batches;
}

Array ZeroNumbers(const kst_context& context, uint32_t n) {
  const auto zeros = std::make_shared<Buffer<uint32_t>>(DataMemory(context), n);
  FillBytes(context, zeros->data(), 0, uint64_t{n} * sizeof(uint32_t));
  return {ColumnOfValues(zeros->data(), n), zeros};
}

Batch Borrowed(const kst_batch& view) {
  Batch batch;
  batch.n_rows = view.selection == nullptr ? view.n_rows : UINT32_MAX;
  for (const kst_column& column : Columns(view)) {
    if (!IsConstant(column)) batch.n_rows = std::min<int64_t>(batch.n_rows, column.length);
    batch.Add({column, nullptr});
  }
  return batch;
}

}  // namespace keyseat::lib
