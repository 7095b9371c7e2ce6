#include "keyseat/plugin.hpp"

#include "plugins/cpu/group/kernels.h"

KEYSEAT_PLUGIN(plugin, "cpu_group", KEYSEAT_VERSION, "Group tables and aggregates, on Highway") {
  keyseat::cpu::AddGroupKernels(plugin);
  keyseat::cpu::AddAggregateKernels(plugin);
}
