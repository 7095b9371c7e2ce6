// A scan, as the host holds it.
#ifndef KEYSEAT_LIB_API_SCAN_HANDLE_H_
#define KEYSEAT_LIB_API_SCAN_HANDLE_H_

#include <memory>
#include <utility>

#include "lib/api/entry.h"
#include "lib/registry/registry.h"
#include "lib/runtime/creation_context.h"
#include "lib/scan/scan.h"

struct kst_scan {
  kst_scan(std::shared_ptr<const keyseat::lib::Registry> shared, const kst_context& context,
           std::unique_ptr<keyseat::lib::ScanSource> source)
      : registry(std::move(shared)),
        created(context),
        device(context.device),
        device_id(context.device_id),
        scan(std::move(source), context.device) {}

  std::shared_ptr<const keyseat::lib::Registry> registry;
  keyseat::lib::CreationContext created;  // batches in flight are freed in its stream's order
  kst_device device;
  int64_t device_id;
  keyseat::lib::Scan scan;
  kst_error failure = {};  // the first, which every later call repeats
};

namespace keyseat::lib {

inline void CheckPlace(const kst_scan& scan, kst_device device, int64_t device_id,
                       const void* stream) {
  if (device != scan.device || (device != KST_DEVICE_CPU && device_id != scan.device_id)) {
    throw Invalid("the context names another device than the scan was created for");
  }
  if (device != KST_DEVICE_CPU && stream != scan.created.data().stream) {
    throw Invalid("a scan keeps to the stream that it was created with");
  }
}

// Runs body(context), which takes rows from the scan.
template <class Body>
kst_code TakeRows(kst_scan* scan, const kst_context* given, Required result, kst_error* error,
                  const Body& body) {
  return Entry(error, {{scan, "scan"}, result}, [&] {
    const kst_context context = scan->registry->Context(given);
    CheckPlace(*scan, context.device, context.device_id, context.stream);
    kst_error& failure = scan->failure;
    if (failure.code == KST_OK) Guard(&failure, [&] { body(context); });
    if (failure.code == KST_OK) return;
    scan->scan.Stop();
    throw Error(failure.code, failure.message);
  });
}

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_API_SCAN_HANDLE_H_
