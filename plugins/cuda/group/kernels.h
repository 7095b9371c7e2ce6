// The kernels of cuda_group, by source file.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_KERNELS_H_
#define KEYSEAT_PLUGINS_CUDA_GROUP_KERNELS_H_

#include "keyseat/plugin.hpp"

namespace keyseat::cuda {

void AddWordGrouping(PluginBuilder& plugin);
void AddBytesGrouping(PluginBuilder& plugin);
void AddComposedGrouping(PluginBuilder& plugin);

void AddCount(PluginBuilder& plugin);
void AddSums(PluginBuilder& plugin);
void AddExtremes(PluginBuilder& plugin);
void AddVariances(PluginBuilder& plugin);

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_KERNELS_H_
