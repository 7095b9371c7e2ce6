#include "lib/parquet/codes.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/expr_types.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/kernel/type.hpp"
#include "keyseat/sdk/decode.hpp"
#include "lib/parquet/bounds.h"

namespace keyseat::lib::parquet {
namespace {

// Both conversions take strings with 32-bit offsets and no nulls, and share their bytes.
Array AsViews(const kst_context& context, const Array& strings) {
  const kst_column& column = strings.view;
  Output out(*context.allocator, kst_type{});
  out->length = column.length;
  uint8_t* views = Resize(context, out->values, 0, column.length * sizeof(View));
  int64_t n_bytes = 0;  // that views refer to
  for (int64_t i = 0; i < column.length; ++i) {
    const std::string_view text = BytesAt<BytesLayout::kOffsets32>(column, column.offset + i);
    const bool is_inline = text.size() <= View::kInlineBytes;
    const uint32_t offset = is_inline ? 0 : Load<uint32_t>(column.values, column.offset + i);
    Store(views, i, View{static_cast<uint32_t>(text.size()), 0, 0, offset});
    std::copy_n(text.data(), is_inline ? text.size() : sizeof(View::prefix),
                views + (i * sizeof(View)) + sizeof(View::size));
    if (!is_inline) n_bytes = offset + std::ssize(text);
  }
  if (n_bytes == 0) return AdoptOutput(std::move(out));
  return AdoptOutput(std::move(out), {{column.data, n_bytes, strings.owner}});
}

Array WithLargeOffsets(const kst_context& context, const Array& strings) {
  const kst_column& column = strings.view;
  const auto owner = std::make_shared<std::pair<Buffer<int64_t>, Array>>(
      Buffer<int64_t>(*context.allocator, column.length + 1), strings);
  Buffer<int64_t>& offsets = owner->first;
  offsets[0] = 0;
  for (int64_t i = 0; column.length != 0 && i <= column.length; ++i) {
    offsets[i] = Load<int32_t>(column.values, column.offset + i);
  }
  kst_column view = ColumnOfValues(offsets.data(), column.length);
  view.data = column.data;
  return {view, owner};
}

}  // namespace

TypePtr DictionaryType(const kst_type& column, const TypePtr& values) {
  kst_type dictionary = PlainType(KST_TYPE_DICTIONARY);
  dictionary.name = column.name;
  dictionary.flags = column.flags & KST_NULLABLE;
  return MakeType(dictionary, {SimpleType(KST_TYPE_INT, 4, ""), values});
}

TypePtr DecodedDictionaryType(const kst_type& column) {
  const bool is_text = IsText(keyseat::DecodedType(column));
  return DictionaryType(column, SimpleType(is_text ? KST_TYPE_UTF8 : KST_TYPE_BINARY, 0, ""));
}

// A PLAIN string takes four bytes at least, so a smaller chunk is mostly codes.
bool IsMostlyCodes(const Chunk& chunk) {
  constexpr uint32_t kCodes = (1U << static_cast<int>(Encoding::kPlainDictionary)) |
                              (1U << static_cast<int>(Encoding::kRleDictionary));
  const ChunkClaims claims = ParseClaims(chunk);
  return (claims.encodings & kCodes) != 0 &&
         std::cmp_less(claims.decompressed_size / 4, chunk.n_values);
}

bool HasCheapCodes(const ReadPlan& plan, const Column& column, uint32_t row_group) {
  if (!IsBytes(*column.type)) return false;
  const Leaf* leaf = OnlyLeaf(plan, column);
  return leaf == nullptr ||
         (leaf->widened_type == nullptr && leaf->node->physical == Physical::kByteArray &&
          IsMostlyCodes(plan.file->ChunkOf(row_group, leaf->number)));
}

Array CodesAdapter::Adapt(const kst_context& context, const kst_type& codes_type, Array array) {
  if (array.view.n_children == 0) {
    const auto codes = std::make_shared<Buffer<int32_t>>(*context.allocator, array.view.length);
    std::iota(codes->begin(), codes->end(), 0);
    return WithChildren({ColumnOfValues(codes->data(), codes->size()), codes}, {std::move(array)});
  }
  const BytesLayout layout = LayoutOf(*codes_type.children[1]);
  if (layout == BytesLayout::kOffsets32) return array;
  const kst_column& decoded = array.view.children[0];
  if (entries_.owner == nullptr || decoded.values != decoded_entries_.view.values) {
    decoded_entries_ = {decoded, array.owner};
    entries_ = layout == BytesLayout::kViews ? AsViews(context, decoded_entries_)
                                             : WithLargeOffsets(context, decoded_entries_);
  }
  return WithChildren(std::move(array), {entries_});
}

}  // namespace keyseat::lib::parquet
