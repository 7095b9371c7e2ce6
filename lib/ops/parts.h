// Finding and replacing a dictionary, or another part, at any depth of a table.
#ifndef KEYSEAT_LIB_OPS_PARTS_H_
#define KEYSEAT_LIB_OPS_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "lib/arrow/table.h"
#include "lib/types/type.h"

namespace keyseat::lib {

// The way from a signature, or a batch, down to one of its parts.
struct Path {
  // `parent` is the type at this path, and `index` counts its children.
  Path Child(const kst_type& parent, size_t index) const;

  std::vector<size_t> in_types;
  std::vector<size_t> in_columns;  // an extension type has no column, nor have a dictionary's codes
};

inline bool IsOrderedDictionary(const kst_type& type) {
  return (type.flags & KST_DICTIONARY_ORDERED) != 0;
}
// Inner ones come first, as the entries of an outer one may be copied.
std::vector<Path> OrderedDictionaries(const kst_type& type);
// The same type, with no dictionary marked as ordered.
TypePtr WithoutOrder(const TypePtr& type);

TypePtr TypeAt(TypePtr signature, const Path& path);
// `part` takes the name of the type that it replaces.
void SetTypeAt(TypePtr& signature, const Path& path, const TypePtr& part);

Array PartAt(const Batch& batch, const Path& path);
void SetPartAt(Batch& batch, const Path& path, Array part);

// One part of each of some batches. Batches that have it in the same memory share it.
struct DistinctParts {
  DistinctParts(std::span<const Batch> batches, const Path& path);

  std::vector<Batch> parts;      // each has one column, and may be empty
  std::vector<uint64_t> starts;  // each part's first row among all of them; then their rows in all
  std::vector<size_t> of_batch;
};

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_OPS_PARTS_H_
