// The types of the keys of a join or a grouping.
#ifndef KEYSEAT_PLUGINS_CUDA_COMMON_KEY_TYPES_H_
#define KEYSEAT_PLUGINS_CUDA_COMMON_KEY_TYPES_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "keyseat/kernel/binding.hpp"
#include "keyseat/kernel/key_checks.hpp"
#include "plugins/common/types.h"

namespace keyseat::cuda {

// Key types without extensions, of which a GPU serves only those that mean their storage. Any other
// is declined, as are lists.
class KeyTypes {
 public:
  // A stored column is nullable, is no dictionary, and has 64-bit offsets if it has any.
  enum class Form : uint8_t { kGiven, kStored };

  KeyTypes(TypeList types, Form form) : form_(form), columns_(Convert(types)) {}
  KeyTypes(const KeyTypes&) = delete;
  KeyTypes& operator=(const KeyTypes&) = delete;

  TypeList columns() const { return columns_; }
  const kst_type& operator[](size_t column) const { return *columns_[column]; }
  bool MayBeNull(size_t column) const {
    const kst_type& type = *columns_[column];
    return IsNullable(type) || type.id == KST_TYPE_DICTIONARY || type.id == KST_TYPE_NULL;
  }

 private:
  TypeList Convert(TypeList types) {
    auto& converted = lists_.emplace_back();
    for (const kst_type* type : types) converted.push_back(Convert(*type));
    return converted;
  }

  const kst_type* Convert(const kst_type& given) {
    if (given.id == KST_TYPE_EXTENSION) return Convert(KeyStorage(given));
    if (IsList(given)) Decline("a list is not a key on a GPU");
    const bool is_stored = form_ == Form::kStored;
    if (is_stored && given.id == KST_TYPE_DICTIONARY) return Convert(*given.children[1]);
    kst_type& type = nodes_.emplace_back(given);
    type.struct_size = sizeof type;  // a later library's types may be longer than this copy
    type.children = Convert(Children(given)).data();
    if (!is_stored) return &type;
    type.flags |= KST_NULLABLE;
    if (IsBytes(type)) type.id = IsText(type) ? KST_TYPE_LARGE_UTF8 : KST_TYPE_LARGE_BINARY;
    return &type;
  }

  Form form_;
  std::deque<kst_type> nodes_;
  std::deque<std::vector<const kst_type*>> lists_;
  TypeList columns_;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_COMMON_KEY_TYPES_H_
