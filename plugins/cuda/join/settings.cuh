// The key types and options of a request, for every "join" kernel of cuda_join.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_SETTINGS_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_SETTINGS_CUH_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "keyseat/kernel/expr.hpp"
#include "keyseat/plugin.cuh"
#include "plugins/cuda/common/key_types.h"
#include "plugins/cuda/common/spec.h"

namespace keyseat::cuda {

inline constexpr size_t kProbeSide = 0;
inline constexpr size_t kBuildSide = 1;

struct JoinSettings {
  // Declines if another shape than `shape` is asked for.
  JoinSettings(const Binding& binding, std::string_view shape)
      : probe(binding.columns(kProbeSide), KeyTypes::Form::kGiven),
        build(binding.columns(kBuildSide), KeyTypes::Form::kGiven),
        stored(binding.columns(kBuildSide), KeyTypes::Form::kStored),
        nulls_equal(binding.nulls_equal()),
        collide(binding.option("collide") == "1"),
        cluster(binding.option("cluster") == "1"),
        forces_hashing(binding.option("shape").has_value() || collide || cluster) {
    if (binding.option("shape").value_or(shape) != shape) {
      PassOver("its shape is " + std::string(shape));
    }
  }

  // Whether a null in this column is a key like any other, which the build side may hold.
  bool KeepsNulls(size_t column) const { return nulls_equal[column] && build.MayBeNull(column); }

  KeyTypes probe;
  KeyTypes build;
  KeyTypes stored;
  std::vector<bool> nulls_equal;
  // The options `shape`, `collide` and `cluster` force rare paths, for tests.
  bool collide;
  bool cluster;
  bool forces_hashing;
};

inline KernelSpec JoinSpec(const char* name, const char* pattern, int32_t priority) {
  return OnGpu(name, pattern, "nulls_equal null_aware mixed_kinds fused shape collide cluster",
               priority);
}

void AddWordJoins(PluginBuilder& plugin);
void AddBytesJoins(PluginBuilder& plugin);
void AddComposedJoin(PluginBuilder& plugin);
void AddJoinRows(PluginBuilder& plugin);

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_SETTINGS_CUH_
