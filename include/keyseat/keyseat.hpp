// The host API in C++20: a header-only layer over keyseat.h. The C headers state each call's
// contract.
//
// - A failure throws keyseat::Error, which carries the kst_code.
// - A class that owns a C object can be moved but not copied. `get()` lends the object to the C
//   API, and the explicit constructor from a pointer takes ownership of an object that the C API
//   created.
// - Objects may be destroyed in any order, and shared among threads, as in C.
#ifndef KEYSEAT_KEYSEAT_HPP_
#define KEYSEAT_KEYSEAT_HPP_

#include "keyseat/cpp/call.hpp"
#include "keyseat/cpp/column.hpp"
#include "keyseat/cpp/context.hpp"
#include "keyseat/cpp/copy.hpp"
#include "keyseat/cpp/decode_pages.hpp"
#include "keyseat/cpp/device.hpp"
#include "keyseat/cpp/expr.hpp"
#include "keyseat/cpp/group.hpp"
#include "keyseat/cpp/join.hpp"
#include "keyseat/cpp/kernel.hpp"
#include "keyseat/cpp/page.hpp"
#include "keyseat/cpp/parquet.hpp"
#include "keyseat/cpp/partition.hpp"
#include "keyseat/cpp/pieces.hpp"
#include "keyseat/cpp/registry.hpp"
#include "keyseat/cpp/scan.hpp"
#include "keyseat/cpp/sort.hpp"
#include "keyseat/cpp/table.hpp"
#include "keyseat/cpp/type.hpp"
#include "keyseat/error.hpp"
#include "keyseat/keyseat.h"

#endif  // KEYSEAT_KEYSEAT_HPP_
