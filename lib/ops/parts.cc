#include "lib/ops/parts.h"

#include <map>
#include <tuple>
#include <utility>

#include "keyseat/internal/identity.hpp"

namespace keyseat::lib {
namespace {

TypePtr Replaced(const TypePtr& type, std::span<const size_t> path, const TypePtr& part) {
  if (path.empty()) return Renamed(part, type->name);
  std::vector<TypePtr> children = ChildrenOf(type);
  children[path[0]] = Replaced(children[path[0]], path.subspan(1), part);
  return MakeType(*type, std::move(children));
}

Array Replaced(Array column, std::span<const size_t> path, Array part) {
  if (path.empty()) return part;
  std::vector<Array> children;
  for (const kst_column& child : std::span(column.view.children, column.view.n_children)) {
    children.push_back({child, nullptr});  // the column's owner keeps it alive
  }
  children[path[0]] = Replaced(children[path[0]], path.subspan(1), std::move(part));
  return WithChildren(std::move(column), std::move(children));
}

// Some memory of the column's own, which other columns are unlikely to have.
const void* AddressOf(const kst_column& column) {
  return column.values != nullptr || column.n_children == 0 ? column.values
                                                            : AddressOf(column.children[0]);
}

void FindOrdered(const kst_type& type, const Path& path, std::vector<Path>& paths) {
  if (!HasOrderedDictionary(type)) return;
  for (size_t i = 0; i < type.n_children; ++i) {
    FindOrdered(*type.children[i], path.Child(type, i), paths);
  }
  if (IsOrderedDictionary(type)) paths.push_back(path);
}

}  // namespace

Path Path::Child(const kst_type& parent, size_t index) const {
  Path child = *this;
  child.in_types.push_back(index);
  if (parent.id != KST_TYPE_EXTENSION) {
    child.in_columns.push_back(parent.id == KST_TYPE_DICTIONARY ? 0 : index);
  }
  return child;
}

std::vector<Path> OrderedDictionaries(const kst_type& type) {
  std::vector<Path> paths;
  FindOrdered(type, {}, paths);
  return paths;
}

TypePtr WithoutOrder(const TypePtr& type) {
  if (!HasOrderedDictionary(*type)) return type;
  std::vector<TypePtr> children = ChildrenOf(type);
  for (TypePtr& child : children) child = WithoutOrder(child);
  kst_type fields = *type;
  fields.flags &= ~uint32_t{KST_DICTIONARY_ORDERED};
  return MakeType(fields, std::move(children));
}

TypePtr TypeAt(TypePtr signature, const Path& path) {
  for (const size_t index : path.in_types) signature = ChildOf(signature, index);
  return signature;
}

void SetTypeAt(TypePtr& signature, const Path& path, const TypePtr& part) {
  signature = Replaced(signature, path.in_types, part);
}

Array PartAt(const Batch& batch, const Path& path) {
  Array part = batch.column(path.in_columns[0]);
  for (const size_t index : std::span(path.in_columns).subspan(1)) {
    part.view = part.view.children[index];
  }
  return part;
}

void SetPartAt(Batch& batch, const Path& path, Array part) {
  const size_t column = path.in_columns[0];
  Array whole =
      Replaced(batch.column(column), std::span(path.in_columns).subspan(1), std::move(part));
  batch.columns[column] = whole.view;
  batch.owners[column] = std::move(whole.owner);
}

DistinctParts::DistinctParts(std::span<const Batch> batches, const Path& path) : starts{0} {
  std::map<std::tuple<const void*, int64_t, int64_t>, size_t> known;
  for (const Batch& batch : batches) {
    Array part = PartAt(batch, path);
    const kst_column& view = part.view;
    const auto [entry, is_new] = known.try_emplace({AddressOf(view), view.offset, view.length});
    if (is_new || !IsSameColumn(view, parts[entry->second].columns[0])) {
      if (view.length >= UINT32_MAX) {
        throw Unsupported("an ordered dictionary has 2^32 - 1 rows or entries, or more");
      }
      entry->second = parts.size();
      starts.push_back(starts.back() + view.length);
      parts.push_back(Batch::Of(std::move(part)));
    }
    of_batch.push_back(entry->second);
  }
}

}  // namespace keyseat::lib
