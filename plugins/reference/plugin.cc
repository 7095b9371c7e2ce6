#include "keyseat/plugin.hpp"

#include "plugins/reference/kernels.h"

KEYSEAT_PLUGIN(plugin, "reference", KEYSEAT_VERSION,
               "Plain scalar kernels: the oracle for the others, and the last fallback") {
  keyseat::reference::AddHashKernels(plugin);
  keyseat::reference::AddForeignHashKernel(plugin);
  keyseat::reference::AddOrderKernels(plugin);
  keyseat::reference::AddSortKernels(plugin);
  keyseat::reference::AddEqualKernels(plugin);
  keyseat::reference::AddJoinKernels(plugin);
  keyseat::reference::AddGroupKernel(plugin);
  keyseat::reference::AddAggregateKernel(plugin);
  keyseat::reference::AddExprKernels(plugin);
  keyseat::reference::AddCopyKernels(plugin);
  keyseat::reference::AddDecodeKernels(plugin);
  keyseat::reference::AddNestingKernels(plugin);
  keyseat::reference::AddSnappyKernel(plugin);
  keyseat::reference::AddSparseKernels(plugin);
}
