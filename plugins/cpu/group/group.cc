#include "plugins/cpu/group/kernels.h"

void keyseat::cpu::AddGroupKernels(PluginBuilder& /*plugin*/) {}
