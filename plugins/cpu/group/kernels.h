// The kernels of cpu_group.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_KERNELS_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_KERNELS_H_

#include "keyseat/plugin.hpp"

namespace keyseat::cpu {

void AddGroupKernels(PluginBuilder& plugin);
void AddAggregateKernels(PluginBuilder& plugin);

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_KERNELS_H_
