#include "plugins/cpu/group/kernels.h"

void keyseat::cpu::AddAggregateKernels(PluginBuilder& /*plugin*/) {}
