// The key types and options of a request, and the stored keys, for the "group" kernels.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_KEYS_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_KEYS_CUH_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "keyseat/sdk/group.hpp"
#include "plugins/cuda/common/key_types.h"
#include "plugins/cuda/common/spec.h"
#include "plugins/cuda/group/growth.cuh"

namespace keyseat::cuda {

struct GroupSettings {
  // Declines if another shape than `shape` is asked for.
  GroupSettings(const Binding& binding, std::string_view shape)
      : given(binding.columns(), KeyTypes::Form::kGiven),
        stored(binding.columns(), KeyTypes::Form::kStored),
        collide(binding.option("collide") == "1") {
    if (binding.option("shape").value_or(shape) != shape) {
      PassOver("its shape is " + std::string(shape));
    }
  }

  KeyTypes given;
  KeyTypes stored;
  bool collide;  // for tests: all keys have one hash, and the table starts very small
};

inline KernelSpec GroupSpec(const char* name, const char* pattern, int32_t priority) {
  return OnGpu(name, pattern, "shape collide", priority);
}

// Each group's key, by number.
class GroupKeys {
 public:
  explicit GroupKeys(const GroupSettings& settings)
      : settings_(&settings), stored_(settings.stored.columns().size()) {}

  // Copies the keys of the added groups, and waits for the stream once for each column of strings.
  void Append(const kst_context& context, kst_batch keys, const kst_assignment& added) {
    if (added.n_new == 0) return;
    keys.selection = added.new_rows;
    keys.n_rows = added.n_new;
    for (size_t c = 0; c < stored_.size(); ++c) {
      const StoredColumn part =
          Store(context, keys, ColumnReader(context, settings_->given[c], keys, c), nullptr);
      AppendColumn(context, settings_->stored[c], part, added.n_new, n_, stored_[c]);
    }
    n_ += added.n_new;
    views_.Point(settings_->stored.columns(), stored_, n_);
  }

  const StoredColumn& operator[](size_t column) const { return stored_[column]; }
  // Empty while there is no group.
  std::span<const kst_column> columns() const { return views_.columns(); }

 private:
  const GroupSettings* settings_;
  std::vector<StoredColumn> stored_;
  StoredViews views_;
  uint32_t n_ = 0;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_KEYS_CUH_
