// The word shapes: fixed-width keys that pack into 32, 64 or 128 bits.
#include <cstdint>
#include <memory>

#include "plugins/cuda/common/packing.cuh"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/keys.cuh"
#include "plugins/cuda/group/numbering.cuh"

namespace keyseat::cuda {
namespace {

template <class Word>
class WordGroups final : public GroupIndex {
 public:
  WordGroups(const KeyPacker& packer, bool collide)
      : packer_(&packer), numbers_(Hasher::For(this, collide), collide) {}

  void Assign(const kst_context& context, const kst_batch& keys, kst_assignment& out) override {
    const Scope scope(context, "keyseat group");
    const PackedKeys<Word> packed = packer_->Pack<Word, SideTypes::kSame>(context, keys);
    numbers_.Assign(context, keys, {packed.words, packed.positions}, [](const Lookups&) {}, out);
  }

 private:
  const KeyPacker* packer_;
  WordNumbers<Word> numbers_;
};

class WordGrouping {
 public:
  // A lone column needs no null flag, because the null rows have a slot of their own.
  explicit WordGrouping(const Binding& binding)
      : settings_(binding, "word"),
        packer_(settings_.given.columns(), settings_.given.columns(), KeyPacker::Side::kBuild,
                [&](size_t column) {
                  return binding.columns().size() > 1 && settings_.given.MayBeNull(column);
                }) {}

  std::unique_ptr<GroupIndex> NewIndex(const kst_context& /*context*/) const {
    if (packer_.word_bytes() == 4) return NewGroups<uint32_t>();
    if (packer_.word_bytes() == 8) return NewGroups<uint64_t>();
    return NewGroups<Word128>();
  }

 private:
  template <class Word>
  std::unique_ptr<GroupIndex> NewGroups() const {
    return std::make_unique<WordGroups<Word>>(packer_, settings_.collide);
  }

  GroupSettings settings_;
  KeyPacker packer_;
};

}  // namespace

void AddWordGrouping(PluginBuilder& plugin) {
  plugin.Add<GroupOperation<WordGrouping>>(GroupSpec("group_word", "(any?...)", 0));
}

}  // namespace keyseat::cuda
