// Taking in a host's structs, which may come from older or newer headers.
#ifndef KEYSEAT_LIB_RUNTIME_CONTEXT_H_
#define KEYSEAT_LIB_RUNTIME_CONTEXT_H_

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>

#include "keyseat/abi/context.h"
#include "keyseat/abi/device.h"
#include "lib/runtime/errors.h"

namespace keyseat::lib {

// A full-sized copy of a struct that begins with its size. Null, and fields that the host's headers
// lack, read as zero. A field that this library lacks is refused unless it is zero, because to
// ignore it could give a wrong result.
template <class T>
T ReadSized(const T* given, std::string_view name) {
  T copy = {};
  if (given != nullptr) {
    const size_t size = given->struct_size;
    if (size < sizeof given->struct_size) throw Invalid(name, ".struct_size is not set");
    const auto* bytes = reinterpret_cast<const char*>(given);
    if (size > sizeof(T) && std::any_of(bytes + sizeof(T), bytes + size, std::identity())) {
      throw Unsupported(name, " sets a field that this version of Keyseat does not have");
    }
    std::memcpy(&copy, given, std::min(size, sizeof(T)));
  }
  copy.struct_size = sizeof(T);
  return copy;
}

// Copies as much of `value` as the host's struct holds.
template <class T>
void WriteSized(T value, T* out) {
  value.struct_size = out->struct_size;
  std::memcpy(out, &value, std::min<size_t>(out->struct_size, sizeof(T)));
}

// The checked context that drivers and kernels get, with `fallback` for a missing allocator, and
// `device`, which may be null, for missing device functions. It opens a GPU that it can reach.
kst_context ResolveContext(const kst_context* given, const kst_allocator* fallback,
                           const kst_device_functions* device = nullptr);
void CheckDeviceFunctions(const kst_device_functions& functions);

// The context for tasks that do nothing but run kernels. A GPU's all go to one stream, so more
// threads would only hold more memory.
inline kst_context ForKernels(kst_context context) {
  if (context.device != KST_DEVICE_CPU) context.executor = nullptr;
  return context;
}

// `what` names the allocator in messages.
void CheckAllocator(const kst_allocator& allocator, std::string_view what);
void CheckDevice(kst_device device);

// Whether the handle is cudaStreamPerThread, which means another stream on each thread.
inline bool IsPerThreadStream(const void* stream) {
  return reinterpret_cast<uintptr_t>(stream) == 2;
}

// Waits for a GPU's stream where a failure cannot be reported. A fault there outlasts this wait,
// and is reported by the next.
inline void WaitQuietly(const kst_context& context) noexcept {
  if (context.device == KST_DEVICE_CPU || context.device_functions == nullptr) return;
  kst_error ignored;
  context.device_functions->wait(&context, nullptr, &ignored);
}

// "cpu" or "cuda".
std::string_view DeviceName(kst_device device);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_RUNTIME_CONTEXT_H_
