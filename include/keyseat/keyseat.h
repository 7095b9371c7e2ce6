/* The host API.
 *
 * - A function that can fail returns a kst_code and takes a kst_error last, which may be NULL. A
 *   failed call creates nothing and leaks nothing, and every object can still be used. No
 *   exception, abort or print crosses this boundary.
 * - A struct that begins with `struct_size` may gain fields in later versions. Zero it, then set
 *   that field to its sizeof: `kst_context context = {.struct_size = sizeof context};`. A zero
 *   field means the default. Passing NULL for options or for a context selects all defaults.
 * - The caller owns an object that is returned through a `T**`, and frees it with the matching
 *   `_free` function, which accepts NULL. Objects may be freed in any order, because each keeps its
 *   dependencies alive. The exception is the host's own allocator, which the host must keep alive.
 * - Arguments are borrowed for the call, unless a comment says that the call takes ownership of
 *   them or keeps a pointer.
 * - Any number of threads may share an object, unless a comment says otherwise. The library starts
 *   no thread unless asked to, reads no environment variable and has no global mutable state. */
#ifndef KEYSEAT_KEYSEAT_H_
#define KEYSEAT_KEYSEAT_H_

#include "keyseat/host/batch.h"
#include "keyseat/host/call.h"
#include "keyseat/host/copy.h"
#include "keyseat/host/expr.h"
#include "keyseat/host/group.h"
#include "keyseat/host/join.h"
#include "keyseat/host/page.h"
#include "keyseat/host/parquet.h"
#include "keyseat/host/partition.h"
#include "keyseat/host/pieces.h"
#include "keyseat/host/registry.h"
#include "keyseat/host/runtime.h"
#include "keyseat/host/scan.h"
#include "keyseat/host/sort.h"
#include "keyseat/host/table.h"
#include "keyseat/host/type.h"

#endif /* KEYSEAT_KEYSEAT_H_ */
