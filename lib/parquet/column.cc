#include "lib/parquet/column.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "keyseat/kernel/type.hpp"
#include "lib/arrow/layout.h"
#include "lib/parquet/common_type.h"
#include "lib/parquet/field_tree.h"
#include "lib/parquet/limits.h"
#include "lib/parquet/widen.h"
#include "lib/types/metadata.h"

namespace keyseat::lib::parquet {
namespace {

constexpr std::string_view kFieldIdKey = "PARQUET:field_id";
constexpr std::string_view kExtensionPrefix = "ARROW:extension:";

std::string MetadataOf(const FieldNode& node) {
  MetadataPairs pairs;
  if (const kst_type* stored = node.stored) {
    pairs = MetadataPairsOf(*stored);
    // Left in, they would make an extension of a type that does not suit it.
    const bool keeps_extension = node.extension == stored->extension_name;
    std::erase_if(pairs, [&](const auto& pair) {
      if (pair.first.starts_with(kExtensionPrefix)) return !keeps_extension;
      return pair.first == kFieldIdKey && node.field_id >= 0;
    });
  }
  const std::string field_id = std::to_string(node.field_id);
  if (node.field_id >= 0) pairs.emplace_back(kFieldIdKey, field_id);
  return EncodeMetadata(pairs);
}

TypePtr DecodedType(const TypePtr& type, uint32_t flags) {
  kst_type decoded = *type;
  decoded.name = decoded.metadata = nullptr;
  decoded.metadata_size = 0;
  decoded.flags = flags;
  if (type->id != KST_TYPE_DICTIONARY) return MakeType(decoded);
  return MakeType(decoded, {SimpleType(KST_TYPE_INT, 4, ""), ChildOf(type, 1)});
}

// What a node inherits from those above it.
struct Above {
  bool is_in_extension = false;  // whose storage is not ours to choose
  bool is_key = false;           // of a map
  bool is_entries = false;       // of a map
  uint64_t n_copies = 1;         // the product of the sizes of fixed-size lists
};

class ColumnBuilder {
 public:
  ColumnBuilder(const File& file, const Field& field, TypeChoices choices,
                std::vector<Leaf>& leaves)
      : file_(file),
        field_(field),
        choices_(choices),
        leaves_(leaves),
        next_number_(field.first_leaf) {}

  // Fills in `branch`, and returns the node's type with any extension.
  TypePtr Build(const FieldNode& node, Above above, Branch& branch) {
    above.is_in_extension |= node.extension != nullptr;
    branch.is_optional = node.is_optional;
    branch.first_leaf = leaves_.size();
    kst_type type = node.type;
    const bool is_list = node.leaf == nullptr && type.id != KST_TYPE_STRUCT;
    path_.push_back({node.level, is_list ? 1U : 0U});
    const std::vector<TypePtr> children =
        node.leaf == nullptr ? BuildChildren(node, above, branch) : ChooseLayout(node, above, type);
    if ((node.is_optional && !above.is_key) || type.id == KST_TYPE_NULL) type.flags |= KST_NULLABLE;
    TypePtr named = Name(node, type, children);
    branch.type = node.extension == nullptr ? named : ChildOf(named, 0);
    if (node.leaf != nullptr) AddLeaf(node, branch.type, above);
    branch.n_leaves = leaves_.size() - branch.first_leaf;
    path_.pop_back();
    return named;
  }

 private:
  std::vector<TypePtr> BuildChildren(const FieldNode& node, Above above, Branch& branch) {
    above.is_key = std::exchange(above.is_entries, false);
    above.is_entries = node.type.id == KST_TYPE_MAP;
    if (node.type.id == KST_TYPE_FIXED_LIST) above.n_copies *= node.type.list_size;
    std::vector<TypePtr> types;
    for (const FieldNode& child : node.children) {
      types.push_back(Build(child, above, branch.children.emplace_back()));
      above.is_key = false;
    }
    return types;
  }

  // Gives text and binary their layout, and returns the children that it has.
  std::vector<TypePtr> ChooseLayout(const FieldNode& node, Above above, kst_type& type) const {
    if (!IsBytes(type) || (above.is_in_extension && node.dictionary == nullptr)) return {};
    const kst_type_id with_offsets = IsText(type) ? KST_TYPE_UTF8 : KST_TYPE_BINARY;
    if (node.dictionary == nullptr && choices_.strings != KST_STRINGS_DICTIONARY) {
      if (choices_.strings == KST_STRINGS_VIEW) {
        type.id = IsText(type) ? KST_TYPE_UTF8_VIEW : KST_TYPE_BINARY_VIEW;
      } else if (LayoutOf(type) == BytesLayout::kViews) {
        type.id = with_offsets;
      }
      return {};
    }
    type = PlainType(KST_TYPE_DICTIONARY);
    kst_type codes = PlainType(KST_TYPE_INT, 4);
    if (node.dictionary != nullptr) {
      codes = *node.dictionary->children[0];
      const bool is_ordered = (node.dictionary->flags & KST_DICTIONARY_ORDERED) != 0;
      if (is_ordered && file_.stores_order[next_number_]) type.flags = KST_DICTIONARY_ORDERED;
    }
    return {SimpleType(codes.id, codes.width, ""), SimpleType(with_offsets, 0, "")};
  }

  static TypePtr Name(const FieldNode& node, kst_type type, std::vector<TypePtr> children) {
    if (node.extension != nullptr) {
      children = {MakeType(type, std::move(children))};
      type = PlainType(KST_TYPE_EXTENSION);
      type.extension_name = node.extension;
    }
    const std::string name(node.name);
    const std::string metadata = MetadataOf(node);
    type.name = name.c_str();
    type.metadata = metadata.data();
    type.metadata_size = metadata.size();
    return MakeType(type, std::move(children));
  }

  void AddLeaf(const FieldNode& node, const TypePtr& type, Above above) {
    MaxLevels max_levels = {0, static_cast<uint32_t>(node.level)};
    int32_t slot_level = 0;  // from which the leaf has a slot
    for (const kst_path_node& step : path_) {
      max_levels.repetition += step.is_list;
      if (step.is_list != 0) slot_level = step.level + 1;
    }
    const TypePtr decoded_type = DecodedType(type, node.level > slot_level ? KST_NULLABLE : 0);
    const bool is_flat = node.level == (node.is_optional ? 1 : 0);
    const uint64_t max_rows =
        above.n_copies == 1 ? UINT32_MAX : kMaxFixedListElements / above.n_copies;
    leaves_.push_back({&field_, node.leaf, next_number_++, type, decoded_type, max_levels,
                       is_flat ? std::vector<kst_path_node>() : path_,
                       static_cast<uint32_t>(max_rows), CalendarOf(file_.footer, *node.leaf, *type),
                       node.leaf->physical == Physical::kInt96 && !choices_.int96_unit &&
                           type->unit == KST_MICROSECONDS});
  }

  const File& file_;
  const Field& field_;
  TypeChoices choices_;
  std::vector<Leaf>& leaves_;
  uint64_t next_number_;
  std::vector<kst_path_node> path_;
};

Branch ConstantBranch(const TypePtr& type, std::optional<std::string> value) {
  Branch branch;
  branch.type = type->id == KST_TYPE_EXTENSION ? ChildOf(type, 0) : type;
  branch.constant = std::move(value);
  return branch;
}

// Puts a struct's branches in the order of the fields of `type`.
void MatchFields(const TypePtr& type, Branch& branch) {
  std::map<std::string_view, size_t> places;
  for (size_t i = 0; i < branch.children.size(); ++i) places[branch.type->children[i]->name] = i;
  std::vector<Branch> fields;
  for (size_t i = 0; i < type->n_children; ++i) {
    const auto place = places.find(type->children[i]->name);
    fields.push_back(place == places.end() ? ConstantBranch(ChildOf(type, i), std::nullopt)
                                           : std::move(branch.children[place->second]));
  }
  branch.children = std::move(fields);
}

// Decoders and assembly give any layout. Only other widths, scales and units need a conversion.
void ReadBranchAs(TypePtr type, Branch& branch, std::span<Leaf> leaves, bool is_map_entries) {
  if (branch.n_leaves == 0) return;
  if (type->id == KST_TYPE_EXTENSION) type = ChildOf(type, 0);
  if (branch.children.empty()) {
    Leaf& leaf = leaves[branch.first_leaf];
    const bool is_narrower = leaf.type->id == KST_TYPE_DECIMAL && type->id == KST_TYPE_DECIMAL &&
                             type->width < leaf.type->width && type->scale == leaf.type->scale;
    if (!is_narrower && NeedsWidening(*leaf.type, *type)) {
      leaf.widened_type = type;
    } else {
      DecodeAs(type, leaf);
    }
  } else if (type->id == KST_TYPE_STRUCT && !is_map_entries &&
             !HaveSameFieldNames(*type, *branch.type)) {
    MatchFields(type, branch);
  }
  branch.type = type;
  for (size_t i = 0; i < branch.children.size(); ++i) {
    ReadBranchAs(ChildOf(type, i), branch.children[i], leaves, type->id == KST_TYPE_MAP);
  }
}

}  // namespace

Column MakeColumn(const File& file, const Field& field, TypeChoices choices,
                  std::vector<Leaf>& leaves) {
  const kst_time_unit usual = IsFromSpark(file.footer) ? KST_MICROSECONDS : KST_NANOSECONDS;
  FieldNode tree = TreeOf(field, choices.int96_unit.value_or(usual));
  if (const kst_type* stored = file.StoredTypeOf(field)) Restore(*stored, tree);
  Column column = {&field, nullptr, {}};
  column.type = ColumnBuilder(file, field, choices, leaves).Build(tree, {}, column.root);
  return column;
}

void ReadAs(const TypePtr& type, Column& column, std::span<Leaf> leaves) {
  column.type = type;
  ReadBranchAs(type, column.root, leaves, false);
}

Column ConstantColumn(const TypePtr& type, std::optional<std::string> value) {
  return {nullptr, type, ConstantBranch(type, std::move(value))};
}

void DecodeAs(const TypePtr& type, Leaf& leaf) {
  leaf.type = type;
  leaf.decoded_type = DecodedType(type, leaf.decoded_type->flags);
}

TypePtr EntryType(const Leaf& leaf) {
  if (leaf.decoded_type->id == KST_TYPE_DICTIONARY) return ChildOf(leaf.decoded_type, 1);
  kst_type entry = *leaf.decoded_type;
  entry.flags = 0;
  return MakeType(entry);
}

uint64_t BitsPerSlot(const Leaf& leaf) {
  return std::max<int64_t>(8 * ValueWidth(*leaf.decoded_type), 1);
}

}  // namespace keyseat::lib::parquet
