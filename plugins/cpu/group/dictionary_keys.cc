// Dictionary keys, which are equal by value. In each batch, an entry is numbered when a row first
// has its code, and the later rows index an array.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "plugins/cpu/group/numberer.h"

namespace keyseat::cpu {
namespace {

// Clearing the array for this many entries costs about as much as numbering one row's value.
constexpr int64_t kMostEntriesPerRow = 8;

class DictionaryKeys final : public Numberer {
 public:
  DictionaryKeys(const KeyLoops& loops, const kst_type& code_type, std::unique_ptr<Numberer> values,
                 const kst_allocator& allocator)
      : loops_(&loops), code_type_(&code_type), values_(std::move(values)), by_code_(allocator) {}

  void Number(const kst_context& context, const KeyRows& given, uint32_t* numbers) override {
    const KeyRows rows = given.WithOwnNulls();
    const kst_column& entries = rows.column->children[0];
    if (rows.batch_rows != 0) {
      const bool is_small =
          entries.length < std::min<int64_t>(kMostEntriesPerRow * rows.batch_rows, UINT32_MAX);
      by_code_.reset(is_small ? entries.length + 1 : 0);
      by_code_.fill(kNoNumber);
    }
    PerKey<uint32_t> codes;
    ReadCodes(rows, codes);
    KeyRows values = {&entries, 0, codes.data(), rows.n, rows.batch_rows, rows.nulls};
    // A null's code may be garbage.
    const auto null_code = static_cast<uint32_t>(by_code_.empty() ? 0 : entries.length);
    rows.nulls.ForEach([&](size_t i) { codes[i] = null_code; });
    if (by_code_.empty()) {
      values_->Number(context, values, numbers);
      return;
    }

    uint32_t* by_code = by_code_.data();
#pragma GCC unroll 8
    for (size_t i = 0; i < values.n; ++i) numbers[i] = by_code[codes[i]];
    PerKey<uint32_t> missing;
    const size_t n_missing = loops_->list_from(kNoNumber, numbers, rows.n, missing);
    if (n_missing == 0) return;

    PerKey<uint32_t> picks;
    values.picks = picks.data();
    values.nulls = {};
    values.n = 0;
    for (size_t m = 0; m < n_missing; ++m) {
      // Lists each code once.
      const uint32_t code = codes[missing[m]];
      picks[values.n] = code;
      values.n += std::exchange(by_code[code], 0) == kNoNumber;
    }
    const size_t null_at =
        std::find(picks.data(), picks.data() + values.n, null_code) - picks.data();
    if (null_at != values.n) {
      picks[null_at] = 0;
      values.nulls.words[null_at / 64] = uint64_t{1} << (null_at % 64);
      values.nulls.count = 1;
    }
    PerKey<uint32_t> found;
    values_->Number(context, values, found.data());
    picks[null_at] = null_code;
    for (size_t v = 0; v < values.n; ++v) by_code[picks[v]] = found[v];
    for (size_t m = 0; m < n_missing; ++m) numbers[missing[m]] = by_code[codes[missing[m]]];
  }

  uint32_t size() const override { return values_->size(); }

 private:
  void ReadCodes(const KeyRows& rows, PerKey<uint32_t>& codes) const {
    if (rows.all_null()) return;
    WithInteger(*code_type_, [&]<class Code>() {
      const auto* values = static_cast<const Code*>(rows.column->values);
      rows.ForAll([values, out = codes.data()](size_t i, int64_t at) {
        out[i] = static_cast<uint32_t>(Load<Code>(values, at));
      });
      if (rows.picks == nullptr) PrefetchNextBlock(values + rows.start(), rows.n * sizeof(Code));
    });
  }

  const KeyLoops* loops_;
  const kst_type* code_type_;
  std::unique_ptr<Numberer> values_;
  // The number of each of this batch's entries and then of a null, or empty if they are too many.
  Buffer<uint32_t> by_code_;
};

}  // namespace

NumbererPlan PlanDictionaryKeys(const Binding& binding, const KeySettings& settings,
                                const kst_type& type) {
  return [&settings, &type, values = PlanNumberer(binding, settings, *type.children[1])](
             const kst_allocator& allocator) {
    return std::make_unique<DictionaryKeys>(settings.loops, *type.children[0], values(allocator),
                                            allocator);
  };
}

}  // namespace keyseat::cpu
