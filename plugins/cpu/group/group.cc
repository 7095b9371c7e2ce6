// The "group" kernel: it chooses a numberer for each key column, and walks a batch in blocks.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "keyseat/kernel/key_checks.hpp"
#include "plugins/cpu/common/block.h"
#include "plugins/cpu/group/kernels.h"
#include "plugins/cpu/group/numberer.h"

namespace keyseat::cpu {
namespace {

// A wider fixed_binary would be too many fields of a packed key.
constexpr int32_t kWidestPacked = 64;
constexpr uint64_t kRowsBetweenPolls = 256 * uint64_t{kKeyRows};

class NumberedGroups final : public GroupIndex {
 public:
  NumberedGroups(const KeyLoops& loops, std::unique_ptr<Numberer> numberer)
      : loops_(&loops), numberer_(std::move(numberer)) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    kst_column columns = {};
    columns.children = keys.columns;
    const uint32_t had = numberer_->size();
    for (uint64_t done = 0; done < keys.n_rows; done += kKeyRows) {
      if (done % kRowsBetweenPolls == kRowsBetweenPolls - kKeyRows) ThrowIfCancelled(context);
      const auto first = static_cast<uint32_t>(done);
      const uint32_t* picks = keys.selection == nullptr ? nullptr : keys.selection + first;
      const KeyRows rows = {&columns, picks == nullptr ? first : 0, picks,
                            std::min(keys.n_rows - first, kKeyRows), first == 0 ? keys.n_rows : 0};
      const uint32_t next = numberer_->size();
      numberer_->Number(context, keys.n_columns == 1 ? rows.Field(0) : rows, out.groups + first);
      ListNewRows(rows, out.groups + first, next, out.new_rows + (next - had));
    }
    out.n_new = numberer_->size() - had;
  }

 private:
  // Lists the first row of each group from `next` on.
  void ListNewRows(const KeyRows& rows, const uint32_t* groups, uint32_t next,
                   uint32_t* new_rows) const {
    const uint32_t n_new = numberer_->size() - next;
    if (n_new == 0) return;
    PerKey<uint32_t> listed;
    PerKey<uint32_t> earliest;
    const uint32_t* firsts = listed.data();
    if (const size_t n = loops_->list_from(next, groups, rows.n, listed); n != n_new) {
      // Backwards, so that a group's first row is written last.
      ScatterInGroups(
          n, [&](size_t i) { return groups[listed[n - 1 - i]] - next; },
          [&](size_t i, uint32_t group) { earliest[group] = listed[n - 1 - i]; });
      firsts = earliest.data();
    }
    const auto first = static_cast<uint32_t>(rows.first);
    const uint32_t* picks = rows.picks;
    for (size_t g = 0; g < n_new; ++g) {
      new_rows[g] = picks == nullptr ? first + firsts[g] : picks[firsts[g]];
    }
  }

  const KeyLoops* loops_;
  std::unique_ptr<Numberer> numberer_;
};

class GroupKernel {
 public:
  explicit GroupKernel(const Binding& binding) : settings_(binding) {
    const TypeList columns = binding.columns();
    RequireShallow(columns);
    plan_ = columns.size() == 1 ? PlanNumberer(binding, settings_, *columns[0])
                                : PlanPackedKeys(binding, settings_, columns);
  }
  GroupKernel(const GroupKernel&) = delete;
  GroupKernel& operator=(const GroupKernel&) = delete;

  std::unique_ptr<GroupIndex> NewIndex(const kst_context& context) const {
    return std::make_unique<NumberedGroups>(settings_.loops,
                                            plan_(MemorySource(*context.allocator).allocator));
  }

 private:
  KeySettings settings_;
  NumbererPlan plan_;
};

}  // namespace

KeySettings::KeySettings(const Binding& binding)
    : loops(ChooseKeyLoops(binding)), collide(binding.option("collide") == "1") {
  const std::string_view shape = binding.option("shape").value_or("");
  may_index_arrays = shape != "word" && !collide;
  may_pack_strings = shape != "bytes";
  composes_all = shape == "composed";
  if (!shape.empty() && shape != "word" && may_pack_strings && !composes_all) {
    PassOver("its shapes are word, bytes and composed");
  }
}

const kst_type& ReadType(const kst_type& type) {
  return NeedsPlugin(type) ? type : KeyStorage(type);
}

bool NeedsComposed(const KeySettings& settings, const kst_type& type) {
  if (settings.composes_all) return true;
  if (type.id == KST_TYPE_DICTIONARY) {
    return type.children[0]->width > 4 || NeedsComposed(settings, ReadType(*type.children[1]));
  }
  if (IsFixedWidth(type)) return type.width > kWidestPacked;
  return type.id > KST_TYPE_BOOL && !IsBytes(type) && type.id != KST_TYPE_STRUCT;
}

NumbererPlan PlanNumberer(const Binding& binding, const KeySettings& settings,
                          const kst_type& type) {
  const kst_type& read = ReadType(type);
  if (!NeedsComposed(settings, read)) {
    if (IsBytes(read)) return PlanStringKeys(settings, read);
    if (read.id == KST_TYPE_DICTIONARY) return PlanDictionaryKeys(binding, settings, read);
  }
  return PlanPackedKeys(binding, settings, type);
}

void AddGroupKernels(PluginBuilder& plugin) {
  plugin.Add<GroupOperation<GroupKernel>>(
      {.name = "group_keys", .pattern = "(any?...)", .options = "simd shape collide"});
}

}  // namespace keyseat::cpu
