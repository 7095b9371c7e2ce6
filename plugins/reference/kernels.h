// The families of the reference plugin: plain scalar code, written to be obviously right.
#ifndef KEYSEAT_PLUGINS_REFERENCE_KERNELS_H_
#define KEYSEAT_PLUGINS_REFERENCE_KERNELS_H_

#include <cstdint>
#include <string>

#include "keyseat/plugin.hpp"

namespace keyseat::reference {

// Every pattern here is as general as can be, and loses a tie, so that any other kernel wins.
inline KernelSpec Fallback(const char* name, const char* pattern, const char* options = nullptr) {
  return {.name = name, .pattern = pattern, .options = options, .priority = -1000};
}

template <class T>
std::string RawBytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline void PollNowAndThen(const kst_context& context, uint64_t step) {
  constexpr uint64_t kStepsBetweenPolls = 4096;
  if (step % kStepsBetweenPolls == 0) ThrowIfCancelled(context);
}

void AddHashKernels(PluginBuilder& plugin);
void AddForeignHashKernel(PluginBuilder& plugin);
void AddOrderKernels(PluginBuilder& plugin);
void AddSortKernels(PluginBuilder& plugin);
void AddEqualKernels(PluginBuilder& plugin);
void AddJoinKernels(PluginBuilder& plugin);
void AddGroupKernel(PluginBuilder& plugin);
void AddAggregateKernel(PluginBuilder& plugin);
void AddExprKernels(PluginBuilder& plugin);
void AddJoinRowsKernel(PluginBuilder& plugin);
void AddCopyKernels(PluginBuilder& plugin);
void AddDecodeKernels(PluginBuilder& plugin);
void AddDecodePagesKernel(PluginBuilder& plugin);
void AddNestingKernels(PluginBuilder& plugin);
void AddSnappyKernel(PluginBuilder& plugin);
void AddSparseKernels(PluginBuilder& plugin);

}  // namespace keyseat::reference

#endif  // KEYSEAT_PLUGINS_REFERENCE_KERNELS_H_
