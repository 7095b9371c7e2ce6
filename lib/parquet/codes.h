// Text and binary columns that a reader gives as dictionary codes, in place of their strings.
#ifndef KEYSEAT_LIB_PARQUET_CODES_H_
#define KEYSEAT_LIB_PARQUET_CODES_H_

#include <cstdint>

#include "keyseat/abi/context.h"
#include "lib/arrow/table.h"
#include "lib/parquet/plan.h"

namespace keyseat::lib::parquet {

// Int32 codes into these values, with the name and the nullability of `column`.
TypePtr DictionaryType(const kst_type& column, const TypePtr& values);
// The same as the decoders give it for a column of text or binary: with 32-bit offsets.
TypePtr DecodedDictionaryType(const kst_type& column);

// By the footer's word, so some pages may be in any other encoding.
bool IsMostlyCodes(const Chunk& chunk);

// Whether a column of text or binary has codes without a look at each row's string: it is constant
// in the file, or the row group's chunk is mostly codes.
bool HasCheapCodes(const ReadPlan& plan, const Column& column, uint32_t row_group);

// Whether the column's batches get such codes, and so nothing that a condition has decoded.
inline bool GivesCheapCodes(const ReadPlan& plan, const Column& column, uint32_t row_group) {
  return column.codes_type != nullptr && HasCheapCodes(plan, column, row_group);
}

// Makes one chunk's arrays into those of Column::codes_type.
class CodesAdapter {
 public:
  // An array of DecodedDictionaryType gets its entries in the layout of the type's values. One of
  // strings becomes the entries, with a code for each.
  Array Adapt(const kst_context& context, const kst_type& codes_type, Array array);

 private:
  // The batches of a chunk share its dictionary, which is converted once.
  Array decoded_entries_;
  Array entries_;
};

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_CODES_H_
