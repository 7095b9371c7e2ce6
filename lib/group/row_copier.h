// Copies the rows that a grouping keeps out of batches that it does not.
#ifndef KEYSEAT_LIB_GROUP_ROW_COPIER_H_
#define KEYSEAT_LIB_GROUP_ROW_COPIER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "lib/arrow/table.h"
#include "lib/ops/parts.h"
#include "lib/registry/registry.h"

namespace keyseat::lib {

// Whether a grouping's input is in memory as a whole, so that to point into it costs nothing.
enum class InputLifetime : uint8_t { kOneBatch, kWholeCall };

// Immutable and thread-safe.
class RowCopier {
 public:
  RowCopier(const Registry& registry, kst_device device, TypePtr signature, const Choice& choice,
            InputLifetime lifetime = InputLifetime::kOneBatch);

  const TypePtr& signature() const { return signature_; }
  InputLifetime lifetime() const { return lifetime_; }

  // Copies `n` rows, or the first `n` if `rows` is null. The columns may be constant, and need
  // owners only for kWholeCall.
  std::vector<Batch> Copy(const kst_context& context, const Batch& from, const uint32_t* rows,
                          uint32_t n) const;
  // The same rows in as few batches as their types allow.
  std::vector<Batch> Combine(const kst_context& context, std::span<const Batch> batches) const;

 private:
  struct Column {
    KernelPtr gather;
    bool detaches;
  };
  // A gather never copies the entries of an ordered dictionary.
  struct OrderedEntries {
    Path path;
    KernelPtr gather;
  };

  std::vector<Batch> GatherRows(const kst_context& context, const Table& source,
                                const kst_column& rows) const;

  TypePtr signature_;
  InputLifetime lifetime_;
  std::vector<Column> columns_;
  std::vector<OrderedEntries> ordered_;
};

// A uint32 column on the context's device.
Array ZeroNumbers(const kst_context& context, uint32_t n);

// A batch of the view's columns, which it does not own.
Batch Borrowed(const kst_batch& view);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_ROW_COPIER_H_
