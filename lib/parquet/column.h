// A column to read: its type, and the leaves that it is put together from.
#ifndef KEYSEAT_LIB_PARQUET_COLUMN_H_
#define KEYSEAT_LIB_PARQUET_COLUMN_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keyseat/abi/nesting.h"
#include "keyseat/host/parquet.h"
#include "lib/parquet/file.h"
#include "lib/parquet/metadata.h"
#include "lib/parquet/spark.h"
#include "lib/types/type.h"

namespace keyseat::lib::parquet {

struct TypeChoices {
  kst_string_layout strings = KST_STRINGS_VIEW;
  std::optional<kst_time_unit> int96_unit;  // unset to go by the file's writer
};

// A page has no stream for a kind of level whose maximum is 0.
struct MaxLevels {
  uint32_t repetition = 0;
  uint32_t definition = 0;
};

// A Parquet leaf column.
struct Leaf {
  // Whether it has a slot for each row, and nothing above it that can be null.
  bool is_flat() const { return path.empty(); }

  const Field* field;
  const SchemaNode* node;
  uint64_t number;  // the place of its chunk in a row group
  TypePtr type;     // never an extension
  // To ask of the decoders: nameless, with int32 for codes, and nullable if a slot may lack a
  // value.
  TypePtr decoded_type;
  MaxLevels max_levels;
  std::vector<kst_path_node> path;  // from the column down to itself; empty if it is flat
  uint32_t max_rows;                // of a batch, for the sake of the fixed-size lists on the path
  Calendar calendar = Calendar::kGregorian;
  bool refuses_nanoseconds = false;  // INT96 that is in microseconds only by default
  TypePtr widened_type = nullptr;    // if its values are converted, to suit other files
};

// Makes the decoders give the leaf in another layout of the same values.
void DecodeAs(const TypePtr& type, Leaf& leaf);
// The type of the entries of the leaf's dictionary page.
TypePtr EntryType(const Leaf& leaf);
// Of an array's `values` buffer.
uint64_t BitsPerSlot(const Leaf& leaf);

// A node of a column's type.
struct Branch {
  TypePtr type;  // never an extension
  // As Parquet has it: a map's key may be optional, though its type is not nullable.
  bool is_optional = false;
  size_t first_leaf = 0;         // among the plan's
  size_t n_leaves = 0;           // 0 if the file lacks it, and every slot is `constant`
  std::vector<Branch> children;  // none for a leaf
  std::optional<std::string> constant;
};

struct Column {
  const Field* field;  // null if the file lacks it
  TypePtr type;
  Branch root;
  // If set, batches have this dictionary type in place of `type`, which a condition still sees. Its
  // entries may repeat, and may be those of rows that were dropped.
  TypePtr codes_type = nullptr;
};

// With the type that pyarrow gives the field, but for `choices`. The column's leaves are appended
// to `leaves`.
Column MakeColumn(const File& file, const Field& field, TypeChoices choices,
                  std::vector<Leaf>& leaves);

// Makes it give `type`, which CommonType has made of its own, or its own decimal in fewer bytes.
void ReadAs(const TypePtr& type, Column& column, std::span<Leaf> leaves);

// A column that is not in the file: all null, or all the value with these bytes.
Column ConstantColumn(const TypePtr& type, std::optional<std::string> value);

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_COLUMN_H_
