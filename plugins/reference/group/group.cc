// Keeps the encoded keys in a search tree. It has no hash.
#include "keyseat/sdk/group.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/key_checks.hpp"
#include "plugins/reference/equal/encoding.h"
#include "plugins/reference/group/arena.h"
#include "plugins/reference/kernels.h"

namespace keyseat::reference {
namespace {

class KeyTree final : public GroupIndex {
 public:
  KeyTree(TypeList types, const kst_allocator& allocator)
      : types_(types), arena_(allocator), groups_(arena_.get()), key_(allocator) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    out.n_new = 0;
    for (uint32_t i = 0; i < keys.n_rows; ++i) {
      PollNowAndThen(context, i);
      const std::string_view key = EncodeRow(keys, RowAt(keys, i));
      auto found = groups_.find(key);
      if (found == groups_.end()) {
        found = groups_.emplace(key, groups_.size()).first;
        out.new_rows[out.n_new++] = RowAt(keys, i);
      }
      out.groups[i] = found->second;
    }
  }

 private:
  // Valid until the next call.
  std::string_view EncodeRow(const kst_batch& keys, uint32_t row) {
    key_.resize(0);
    for (size_t c = 0; c < types_.size(); ++c) Encode(*types_[c], keys.columns[c], row, key_);
    return {key_.data(), key_.size()};
  }

  TypeList types_;
  Arena arena_;
  std::pmr::map<std::pmr::string, uint32_t, std::less<>> groups_;
  Buffer<char> key_;
};

class GroupAny {
 public:
  explicit GroupAny(const Binding& binding) : types_(binding.columns()) {
    RequireStorageKeys(types_);
  }

  std::unique_ptr<GroupIndex> NewIndex(const kst_context& context) const {
    return std::make_unique<KeyTree>(types_, *context.allocator);
  }

 private:
  TypeList types_;
};

}  // namespace

void AddGroupKernel(PluginBuilder& plugin) {
  plugin.Add<GroupOperation<GroupAny>>(Fallback("group", "(any?...)"));
}

}  // namespace keyseat::reference
