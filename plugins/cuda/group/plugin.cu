// cuda_group: group numbers and aggregates. Its twins are in plugins/reference/group.
#include "keyseat/plugin.cuh"

#include "plugins/cuda/group/kernels.h"

KEYSEAT_PLUGIN(plugin, "cuda_group", KEYSEAT_VERSION, "Grouping and aggregates, on a GPU") {
  keyseat::cuda::AddWordGrouping(plugin);
  keyseat::cuda::AddBytesGrouping(plugin);
  keyseat::cuda::AddComposedGrouping(plugin);
  keyseat::cuda::AddCount(plugin);
  keyseat::cuda::AddSums(plugin);
  keyseat::cuda::AddExtremes(plugin);
  keyseat::cuda::AddVariances(plugin);
}
