// The signature under which the rows of two tables can stand in one.
#ifndef KEYSEAT_LIB_OPS_COMMON_SIGNATURE_H_
#define KEYSEAT_LIB_OPS_COMMON_SIGNATURE_H_

#include <cstdint>
#include <string_view>

#include "lib/types/type.h"

namespace keyseat::lib {

enum class ColumnNames : uint8_t { kMustMatch, kIgnored };

// `first`, made nullable or unordered at any depth where `other` is. Fails if they differ in more
// than that, or than metadata. The labels stand for the two tables in messages.
TypePtr CommonSignature(const TypePtr& first, std::string_view first_label, const kst_type& other,
                        std::string_view other_label, ColumnNames names);

// Whether columns of `given` can be read as those of `wanted`, which may be more nullable.
inline bool FitsSignature(const kst_type& given, const TypePtr& wanted) {
  const auto common =
      UnlessRejected([&] { return CommonSignature(wanted, "", given, "", ColumnNames::kIgnored); });
  return common && SameType(**common, *wanted);
}

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_OPS_COMMON_SIGNATURE_H_
