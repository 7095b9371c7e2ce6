// Ordered dictionaries as payload. A copy draws on many chunks, so they must share one dictionary.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "keyseat/kernel/column.hpp"
#include "keyseat/sdk/tasks.hpp"
#include "lib/ops/drivers.h"
#include "lib/ops/gather.h"
#include "lib/ops/ordered/merge.h"
#include "lib/ops/parts.h"

namespace keyseat::lib {
namespace {

Table TableOf(const TypePtr& type, const Array& column, kst_device device) {
  return {MakeSignature({type}), {Batch::Of(column)}, device};
}

// One ordered dictionary of a table.
class Unifier {
 public:
  Unifier(const Registry& registry, const kst_context& context, const Choice& choice, Table& table,
          const Path& path)
      : registry_(registry),
        context_(context),
        choice_(choice),
        table_(table),
        path_(path),
        type_(TypeAt(table.signature, path)),
        dictionaries_(table.batches, path.Child(*type_, 1)) {}

  void Run() {
    if (dictionaries_.parts.size() <= 1) return;
    const std::optional<Merged> merged = Merge();
    kst_type fields = *type_;
    TypePtr codes = ChildOf(type_, 0);
    if (merged) {
      const int bits = (8 * codes->width) - (codes->id == KST_TYPE_INT ? 1 : 0);
      if (std::cmp_greater(merged->entries.view.length - 1, LowBits(bits))) {
        codes = SimpleType(KST_TYPE_INT, 4, codes->name);
      }
      Recode(*merged, codes);
    } else {
      fields.flags &= ~uint32_t{KST_DICTIONARY_ORDERED};
    }
    SetTypeAt(table_.signature, path_, MakeType(fields, {codes, ChildOf(type_, 1)}));
  }

 private:
  struct Merged {
    Array entries;
    Buffer<uint32_t> new_codes;  // of every entry of the old dictionaries
  };

  KernelPtr Bind(const char* operation, const TypePtr& signature) const {
    return registry_.Bind({operation, context_.device, {signature}, choice_});
  }

  // Nothing if the rows do not fit one array.
  std::optional<Array> CopyDetached(const Table& source, const Array& rows) const {
    const KernelPtr gather = registry_.Bind(
        {KST_OP_GATHER, context_.device, {source.signature}, choice_.With("detach", "1")});
    return UnlessFails(KST_UNSUPPORTED, [&] {
      return GatherArray(*gather, context_, source, rows.view, /*detach=*/true);
    });
  }

  // Every entry once, as an unordered dictionary. The gather gives one code to equal stored values.
  std::optional<Array> Encode() const {
    if (dictionaries_.starts.back() > INT32_MAX) return std::nullopt;
    const Array sequence = UploadSequence(context_, dictionaries_.starts.back());
    const TypePtr type = MakeType(PlainType(KST_TYPE_DICTIONARY),
                                  {SimpleType(KST_TYPE_UINT, 4, ""), ChildOf(type_, 1)});
    Table all = {MakeSignature({type}), {}, context_.device};
    for (const Batch& entries : dictionaries_.parts) {
      all.batches.push_back(
          Batch::Of(WithChildren(sequence.Rows(0, entries.n_rows), {entries.column(0)})));
    }
    return CopyDetached(all, sequence);
  }

  // The first null row of a column that a kernel wrote, or kNoRank.
  uint32_t FindNull(const kst_column& column) const {
    if (column.validity == nullptr) return kNoRank;
    Buffer<uint8_t> bits(*context_.allocator, BitmapBytes(column.length));
    DownloadBytes(context_, bits.data(), column.validity, bits.size());
    for (uint32_t row = 0; row < column.length; ++row) {
      if (!GetBit(bits.data(), row)) return row;
    }
    return kNoRank;
  }

  // Nothing if there is no one order, or no array can hold it. A null entry goes last.
  std::optional<Merged> Merge() const {
    const std::optional<Array> encoded = Encode();
    if (!encoded) return std::nullopt;
    const Array distinct = {encoded->view.children[0], encoded->owner};
    const auto n_distinct = static_cast<uint32_t>(distinct.view.length);
    const uint32_t null_id = FindNull(distinct.view);
    Buffer<uint32_t> codes = DownloadNumbers(context_, encoded->view.values, encoded->view.length);
    std::ranges::replace(codes, null_id, kNoRank);
    const auto ranks = UnlessFails(KST_INVALID, [&] {
      return MergeOrders(context_, codes, dictionaries_.starts, n_distinct);
    });
    if (!ranks) return std::nullopt;

    for (uint32_t& code : codes) code = code == kNoRank ? n_distinct - 1 : (*ranks)[code];
    Buffer<uint32_t> in_order(*context_.allocator, n_distinct);
    for (uint32_t id = 0; id < n_distinct; ++id) {
      in_order[id == null_id ? n_distinct - 1 : (*ranks)[id]] = id;
    }
    std::optional<Array> entries = CopyDetached(
        TableOf(ChildOf(type_, 1), distinct, context_.device), UploadNumbers(context_, in_order));
    if (!entries) return std::nullopt;
    return Merged{*std::move(entries), std::move(codes)};
  }

  // Batches whose codes stay the same, as when all dictionaries are equal, are not read.
  void Recode(const Merged& merged, const TypePtr& code_type) {
    const TypePtr old_codes = AsNullable(ChildOf(type_, 0));
    const KernelPtr narrow = Bind(KST_OP_ROW_NUMBERS, MakeSignature({old_codes}));
    const KernelPtr gather = Bind(KST_OP_GATHER, MakeSignature({code_type}));
    const std::vector<uint64_t>& starts = dictionaries_.starts;
    std::vector<std::optional<Table>> maps(starts.size() - 1);
    for (size_t d = 0; d < maps.size(); ++d) {
      const auto map = std::span(merged.new_codes).subspan(starts[d], starts[d + 1] - starts[d]);
      uint32_t code = 0;
      const bool stays = std::ranges::all_of(map, [&](uint32_t to) { return to == code++; });
      if (stays && code_type->width == old_codes->width) continue;
      maps[d] = TableOf(code_type, UploadNumbers(context_, map, code_type->width), context_.device);
    }
    const DistinctParts chunks(table_.batches, path_);
    std::vector<std::optional<Array>> recoded(chunks.parts.size());
    for (size_t b = 0; b < table_.batches.size(); ++b) {
      std::optional<Array>& chunk = recoded[chunks.of_batch[b]];
      if (!chunk) {
        ThrowIfCancelled(context_);
        Array codes = PartAt(table_.batches[b], path_);
        if (const std::optional<Table>& map = maps[dictionaries_.of_batch[b]]) {
          codes = Translate(*narrow, *gather, codes.view, *map);
        }
        chunk = WithChildren(std::move(codes), {merged.entries});
      }
      SetPartAt(table_.batches[b], path_, *chunk);
    }
  }

  Array Translate(const kst_kernel& narrow, const kst_kernel& gather, kst_column codes,
                  const Table& map) const {
    codes.children = nullptr;
    codes.n_children = 0;
    const auto [rows, numbers] = AllocateRowNumbers(context_, {codes, nullptr});
    const kst_batch batch = BatchOf({&codes, 1}, static_cast<uint32_t>(codes.length));
    NarrowNumbers(narrow, context_, batch, map.n_rows(), numbers);
    return GatherArray(gather, context_, map, rows.view);
  }

  const Registry& registry_;
  const kst_context& context_;
  const Choice& choice_;
  Table& table_;
  const Path& path_;
  TypePtr type_;
  DistinctParts dictionaries_;
};

}  // namespace

Table UnifyOrderedDictionaries(const Registry& registry, const kst_context& context, Table table,
                               const Choice& choice) {
  const std::vector<Path> paths = OrderedDictionaries(*table.signature);
  const Choice helper_choice = choice.ForHelper();
  for (const Path& path : paths) Unifier(registry, context, helper_choice, table, path).Run();
  return table;
}

}  // namespace keyseat::lib
