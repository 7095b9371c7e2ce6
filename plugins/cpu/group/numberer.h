// A group table is a tree of numberers, in the shape of its keys' type.
#ifndef KEYSEAT_PLUGINS_CPU_GROUP_NUMBERER_H_
#define KEYSEAT_PLUGINS_CPU_GROUP_NUMBERER_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "keyseat/internal/word_hasher.hpp"
#include "keyseat/kernel/binding.hpp"
#include "plugins/cpu/group/key_loops.h"
#include "plugins/cpu/group/key_rows.h"

namespace keyseat::cpu {

// Numbers the distinct values of one column from 0, in the order of their first rows.
class Numberer {
 public:
  virtual ~Numberer() = default;
  // The rows' nulls are those of the column's parents, and equal its own.
  virtual void Number(const kst_context& context, const KeyRows& rows, uint32_t* numbers) = 0;
  virtual uint32_t size() const = 0;
};

// The result of binding: it makes a numberer for each table.
using NumbererPlan = std::function<std::unique_ptr<Numberer>(const kst_allocator&)>;

// The kernel's options. All but `simd` force rare paths, for tests. Plans borrow this.
struct KeySettings {
  explicit KeySettings(const Binding& binding);

  WordHasher HasherFor(const void* table) const {
    return collide ? WordHasher{.collide = true} : WordHasher::Seeded(table);
  }

  KeyLoops loops;
  bool collide;
  bool may_index_arrays;
  bool may_pack_strings;
  bool composes_all;
};

// For a column of any type.
NumbererPlan PlanNumberer(const Binding& binding, const KeySettings& settings,
                          const kst_type& type);

// Whether only the registry's kernels can hash and compare the type.
bool NeedsComposed(const KeySettings& settings, const kst_type& type);

// Whether a row can be null although the column's validity bitmap does not say so.
inline bool HasOtherNulls(const kst_type& type) {
  return Storage(type).id == KST_TYPE_DICTIONARY || Storage(type).id == KST_TYPE_NULL;
}

// The type that a column is read as.
const kst_type& ReadType(const kst_type& type);

// The shapes, each in the file of its name.
NumbererPlan PlanPackedKeys(const Binding& binding, const KeySettings& settings,
                            const kst_type& type);
// The same for a batch's columns, as the children of a column that has no nulls.
NumbererPlan PlanPackedKeys(const Binding& binding, const KeySettings& settings, TypeList columns);
NumbererPlan PlanStringKeys(const KeySettings& settings, const kst_type& type);
NumbererPlan PlanDictionaryKeys(const Binding& binding, const KeySettings& settings,
                                const kst_type& type);
// Its numbers are in no order, and a null gets that of some value, unless the type HasOtherNulls
// and the null is the column's own. So it is only used as a part of packed keys, beside null flags.
NumbererPlan PlanComposedKeys(const Binding& binding, const KeySettings& settings,
                              const kst_type& type);

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_GROUP_NUMBERER_H_
