// The C++ SDK for plugins: header-only, and needs only the standard library. See docs/plugins.md.
// sdk/key_type.hpp, sdk/cases.hpp and sdk/row_kernels.hpp are slower to compile, so include them
// separately.
#ifndef KEYSEAT_PLUGIN_HPP_
#define KEYSEAT_PLUGIN_HPP_

// IWYU pragma: begin_exports
#include "keyseat/error.hpp"
#include "keyseat/kernel/binding.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/plugin.h"
#include "keyseat/sdk/copy.hpp"
#include "keyseat/sdk/decode.hpp"
#include "keyseat/sdk/device.hpp"
#include "keyseat/sdk/expr.hpp"
#include "keyseat/sdk/functions.hpp"
#include "keyseat/sdk/group.hpp"
#include "keyseat/sdk/join.hpp"
#include "keyseat/sdk/operations.hpp"
#include "keyseat/sdk/order.hpp"
#include "keyseat/sdk/output.hpp"
#include "keyseat/sdk/plugin_builder.hpp"
#include "keyseat/sdk/sort.hpp"
#include "keyseat/sdk/table_operation.hpp"
#include "keyseat/sdk/tasks.hpp"
// IWYU pragma: end_exports

#endif  // KEYSEAT_PLUGIN_HPP_
