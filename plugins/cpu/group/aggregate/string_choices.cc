// min, max and any_value of text and binary, of any layout or of a fixed width.
#include <algorithm>
#include <cstdint>
#include <string_view>

#include "plugins/cpu/group/aggregate/functions.h"
#include "plugins/cpu/group/aggregate/grouped_block.h"
#include "plugins/cpu/group/aggregate/state_array.h"

namespace keyseat::cpu::aggregate {
namespace {

// The first 8 bytes, padded with zeros, as a number in their order.
uint64_t PrefixOf(std::string_view text) {
  const char* bytes = text.data();
  const size_t size = text.size();
  uint64_t word = 0;
  if (size >= 8) {
    word = Load<uint64_t>(bytes);
  } else if (size >= 4) {
    word = Load<uint32_t>(bytes) | (uint64_t{Load<uint32_t>(bytes + size - 4)} << (8 * (size - 4)));
  } else if (size > 0) {
    for (const size_t i : {size_t{0}, size / 2, size - 1}) {
      word |= uint64_t{Load<uint8_t>(bytes, i)} << (8 * i);
    }
  }
  return __builtin_bswap64(word);
}

// The chosen strings lie in one buffer. When that is full, those that are still chosen move to a
// new one, so memory follows the groups and not the rows.
class StringChoices final : public ChoiceStates {
 public:
  StringChoices(const Kernel& kernel, const kst_allocator& allocator)
      : kernel_(kernel),
        type_(*kernel.argument()),
        flip_(kernel.kind() == AggregateKind::kMax ? UINT64_MAX : 0),
        source_(allocator),
        chosen_(allocator, {UINT64_MAX, 0, 0}),
        filled_(allocator) {}

  void Update(const kst_context& /*context*/, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    chosen_.GrowTo(rows.n_groups);
    filled_.GrowTo(rows.n_groups);
    const kst_column& column = arguments.columns[0];
    if (type_.id == KST_TYPE_FIXED_BINARY) {
      return Add(arguments, rows, [&, width = type_.width](int64_t at) {
        return std::string_view(static_cast<const char*>(column.values) + (at * width), width);
      });
    }
    WithLayout(LayoutOf(type_), [&]<BytesLayout kLayout>() {
      Add(arguments, rows, [&](int64_t at) { return BytesAt<kLayout>(column, at); });
    });
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const auto text_at = [&](size_t i) {
      return first + i < chosen_.size() ? TextOf(chosen_[first + i]) : std::string_view();
    };
    if (type_.id == KST_TYPE_FIXED_BINARY) {
      const size_t width = type_.width;
      auto* values = reinterpret_cast<char*>(StartColumn(context, n, width, out));
      std::fill_n(values, n * width, 0);
      for (size_t i = 0; i < n; ++i) text_at(i).copy(values + (i * width), width);
    } else {
      uint32_t n_fitting = n_used_ <= INT32_MAX ? n : 0;
      for (uint64_t bytes = 0; n_fitting < n; ++n_fitting) {
        bytes += text_at(n_fitting).size();
        if (bytes > INT32_MAX && n_fitting > 0) break;
      }
      WriteCells<std::string_view>(*context.allocator, n_fitting, text_at, out, LayoutOf(type_));
    }
    filled_.WriteNullsOf(context, first, out);
  }

 private:
  struct Chosen {
    uint64_t key;  // the prefix, complemented for max
    uint64_t offset;
    uint64_t size;
  };

  std::string_view TextOf(const Chosen& chosen) const {
    return {bytes_.data() + chosen.offset, chosen.size};
  }

  template <class TextAt>
  void Add(const kst_batch& batch, const kst_grouped_rows& rows, const TextAt& text_at) {
    const kst_column& column = batch.columns[0];
    ForEachBlock(kernel_.loops, batch, rows, [&](const GroupedBlock& block) {
      if (kernel_.kind() != AggregateKind::kAnyValue) {
        block.ForEachValue(column, [&](uint32_t group, int64_t at) {
          const std::string_view text = text_at(at);
          const uint64_t key = PrefixOf(text) ^ flip_;
          const Chosen& chosen = chosen_[group];
          if (key > chosen.key) return;
          if (key < chosen.key || WinsTie(group, text)) Choose(group, key, text);
        });
      } else if (!filled_.HasAll()) {
        block.ForEachValue(column, [&](uint32_t group, int64_t at) {
          if (!filled_.Has(group)) Choose(group, 0, text_at(at));
        });
      }
    });
  }

  bool WinsTie(uint32_t group, std::string_view text) {
    if (!filled_.Has(group)) return true;
    const Chosen& chosen = chosen_[group];
    // A string that the prefix holds whole is a prefix of the other.
    const auto order = std::min<uint64_t>(text.size(), chosen.size) <= sizeof chosen.key
                           ? text.size() <=> chosen.size
                           : text <=> TextOf(chosen);
    return flip_ == 0 ? order < 0 : order > 0;
  }

  void Choose(uint32_t group, uint64_t key, std::string_view text) {
    Chosen& chosen = chosen_[group];
    if (text.size() > chosen.size) {
      if (text.size() > bytes_.size() - n_used_) Compact(text.size());
      chosen.offset = n_used_;
      n_used_ += text.size();
    }
    n_live_ += text.size() - chosen.size;
    chosen.key = key;
    chosen.size = text.copy(bytes_.data() + chosen.offset, text.size());
    filled_.Add(group);
  }

  // Leaves enough room for the strings to come to pay for this walk over the groups.
  void Compact(size_t needed) {
    constexpr size_t kLeastRoom = 256;
    Buffer<char> compacted(source_, (2 * n_live_) + needed + chosen_.size() + kLeastRoom);
    n_used_ = 0;
    for (uint32_t group = 0; group < chosen_.size(); ++group) {
      Chosen& chosen = chosen_[group];
      TextOf(chosen).copy(compacted.data() + n_used_, chosen.size);
      chosen.offset = n_used_;
      n_used_ += chosen.size;
    }
    bytes_ = std::move(compacted);
  }

  const Kernel& kernel_;
  const kst_type& type_;
  uint64_t flip_;
  MemorySource source_;
  StateArray<Chosen> chosen_;
  FilledGroups filled_;
  Buffer<char> bytes_;
  uint64_t n_used_ = 0;  // of `bytes_`
  uint64_t n_live_ = 0;  // the bytes of the chosen strings
};

}  // namespace

std::unique_ptr<AggregateStates> NewStringChoices(const Kernel& kernel,
                                                  const kst_allocator& allocator) {
  return std::make_unique<StringChoices>(kernel, allocator);
}

}  // namespace keyseat::cpu::aggregate
