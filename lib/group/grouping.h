// The driver of group_by and distinct.
#ifndef KEYSEAT_LIB_GROUP_GROUPING_H_
#define KEYSEAT_LIB_GROUP_GROUPING_H_

#include "lib/group/plan.h"

namespace keyseat::lib {

Table GroupScan(const Registry& registry, const kst_context& context, Scan& scan,
                const GroupSpec& spec, InputLifetime lifetime = InputLifetime::kOneBatch);
Table GroupRows(const Registry& registry, const kst_context& context, const Table& table,
                const GroupSpec& spec);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_GROUP_GROUPING_H_
