/* The plugin ABI.
 *
 * A plugin is a shared object that exports one symbol, kst_plugin_init, and does not link
 * libkeyseat: it calls the library through the function table kst_host. A plugin is never unloaded.
 * No exception, abort or print may cross this boundary. Structs that begin with `struct_size` may
 * gain fields. Check KST_HAS_FIELD before reading a field that a later minor version added. `error`
 * is never NULL, and is filled in whenever a function returns anything but KST_OK. */
#ifndef KEYSEAT_PLUGIN_H_
#define KEYSEAT_PLUGIN_H_

#include "keyseat/abi/base.h"
#include "keyseat/abi/column.h"
#include "keyseat/abi/context.h"
#include "keyseat/abi/copy.h"
#include "keyseat/abi/decode.h"
#include "keyseat/abi/decode_pages.h"
#include "keyseat/abi/decompress.h"
#include "keyseat/abi/descriptor.h"
#include "keyseat/abi/device.h"
#include "keyseat/abi/expr.h"
#include "keyseat/abi/group.h"
#include "keyseat/abi/join.h"
#include "keyseat/abi/operations.h"
#include "keyseat/abi/order.h"
#include "keyseat/abi/sort.h"
#include "keyseat/abi/type.h"

KST_BEGIN_C

/* One bind in progress. */
typedef struct kst_binder kst_binder;

typedef kst_code (*kst_profiled_body)(void* argument, const kst_context* context, uint64_t* rows);

/* The library functions that a plugin may call. The table is valid for the life of the process. */
typedef struct kst_host {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;
  /* Binds a helper kernel on the same device. The kernel that is being bound owns the helper. A
   * kernel that is already being bound for the same request is skipped, so cycles cannot form. */
  kst_code (*bind)(kst_binder* binder, const kst_request* request, const kst_kernel** helper,
                   kst_error* error);
  /* The helper's function table, and the state to call it with. */
  const void* (*kernel_functions)(const kst_kernel* helper);
  void* (*kernel_state)(const kst_kernel* helper);
  /* Runs `body`, and attributes its time to `helper` in the profile. `body` must call the helper
   * with the context that it receives, and set `rows`. Needed only if `context->profile` is set. */
  kst_code (*run_profiled)(const kst_kernel* helper, const kst_context* context,
                           kst_profiled_body body, void* argument);
} kst_host;

typedef struct kst_kernel_descriptor {
  uint32_t struct_size;
  kst_device device;
  const char* name;      /* unique within the plugin */
  const char* operation; /* a KST_OP_ name, or a new one */
  const char* pattern;   /* such as "(int64?, bytes?...)"; see docs/registry.md */
  const char* options;   /* supported option keys, separated by spaces; may be NULL */
  int32_t priority;      /* among equally specific patterns, the highest wins */
  const void* functions; /* the operation's table */
  /* Creates the kernel's state for a request that matches the pattern, or declines the request by
   * returning KST_UNSUPPORTED with a reason. The request's types outlive the state. The rest of the
   * request is borrowed for the call, and its `choice` is never NULL. `bind` may be NULL if the
   * kernel accepts every match and has no state. */
  kst_code (*bind)(const struct kst_kernel_descriptor* self, const kst_host* host,
                   kst_binder* binder, const kst_request* request, void** state, kst_error* error);
  void (*unbind)(void* state); /* may be NULL */
  const void* user_data;       /* for `bind`, so that one function can serve many kernels */
  /* Describes an operation that a plugin defines; all its kernels must give equal descriptors. NULL
   * for a built-in operation, or for a new one with kst_generic_functions and no checks. */
  const kst_operation_descriptor* operation_descriptor;
} kst_kernel_descriptor;

/* The descriptor and everything it points to must stay valid for the life of the process. */
typedef struct kst_plugin_descriptor {
  uint32_t struct_size;
  uint16_t abi_major; /* KST_ABI_MAJOR */
  uint16_t abi_minor;
  const char* name; /* letters, digits and underscores */
  const char* version;
  const char* description;
  const kst_kernel_descriptor* const* kernels;
  uint64_t n_kernels;
  const kst_device_functions* device_functions; /* NULL unless it manages a device's memory */
} kst_plugin_descriptor;

/* Called once by each registry that loads the plugin, possibly on several threads at once. Returns
 * NULL, with `error` filled in, if the plugin cannot work on this system. */
typedef const kst_plugin_descriptor* (*kst_plugin_entry)(const kst_host* host, kst_error* error);

KST_EXPORT const kst_plugin_descriptor* kst_plugin_init(const kst_host* host, kst_error* error);

KST_END_C

#endif /* KEYSEAT_PLUGIN_H_ */
