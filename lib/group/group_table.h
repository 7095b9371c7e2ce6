// A "group" kernel's table, with a copy of each group's first row.
#ifndef KEYSEAT_LIB_GROUP_GROUP_TABLE_H_
#define KEYSEAT_LIB_GROUP_GROUP_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "lib/group/row_copier.h"

namespace keyseat::lib {

// What the tables of one grouping share. Immutable.
struct BoundKeys {
  // `rows` has the columns that a table keeps, and `places` says which of them are the key.
  BoundKeys(const Registry& registry, kst_device device, const TypePtr& rows,
            std::vector<size_t> key_places, const Choice& choice, InputLifetime lifetime);

  std::vector<kst_column> KeysOf(const Batch& rows) const;

  std::vector<size_t> places;
  KernelPtr kernel;
  RowCopier copier;
};

// For one thread at a time, whose contexts all have the same allocators. It borrows its BoundKeys.
class GroupTable {
 public:
  explicit GroupTable(const BoundKeys& keys);

  // Writes the groups of `n` rows, which are the first ones if `selection` is null. A failure adds
  // no group and loses none.
  void Assign(const kst_context& context, const Batch& rows, const uint32_t* selection, uint32_t n,
              uint32_t* groups);

  uint32_t size() const { return size_; }
  // A row for each group, by number.
  const Table& rows() const { return rows_; }
  // Frees all but the rows. A later Assign indexes them again.
  void DropIndex();

 private:
  // Returns how many groups were added, whose first rows are in `new_rows_`.
  uint32_t Index(const kst_context& context, const Batch& rows, const uint32_t* selection,
                 uint32_t n, uint32_t* groups);
  void CreateIndex(const kst_context& context);
  void CombineShortBatches(const kst_context& context);

  const BoundKeys& keys_;
  std::unique_ptr<void, void (*)(void*)> index_;
  Buffer<uint32_t> new_rows_;
  Table rows_;
  size_t n_settled_ = 0;  // batches of `rows_` that will not be combined with later ones
  uint32_t size_ = 0;
};

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_GROUP_TABLE_H_
