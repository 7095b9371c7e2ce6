// cpu_expr's SIMD loops. Most take up to kBlockRows values that lie side by side, at any address.
#ifndef KEYSEAT_PLUGINS_CPU_EXPR_LOOPS_H_
#define KEYSEAT_PLUGINS_CPU_EXPR_LOOPS_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "plugins/cpu/common/value_loops.h"
#include "plugins/cpu/expr/spans.h"

namespace keyseat::cpu {

// Returns the rows for which value - lowest <= span, unsigned and in the values' width. That tests
// a range of either sign.
using RangeLoop = RowMask (*)(const void* values, uint32_t n, Uint128 lowest, Uint128 span);
// The same test as a whole call, which saves a third of its time where rows are read from memory.
struct RangeCall {
  const kst_column& column;  // which is not constant, and has no validity if there is a selection
  const uint32_t* selection;
  uint32_t n_rows;
  const uint8_t* active;
  Uint128 lowest;
  Uint128 span;
  bool negated;
};
using RangeCallLoop = void (*)(const RangeCall& call, kst_output& out);
// As RangeLoop for floats, with lowest <= value <= highest.
using FloatRangeLoop = RowMask (*)(const void* values, uint32_t n, double lowest, double highest);

// A signed operand of 8 bytes, or of 16 if it is wide.
struct NarrowOperand {
  const void* values;
  bool is_wide;
  int64_t factor = 1;
  bool is_constant = false;  // `values` then has the constant kBlockRows times, for any rows
};

// Stores a × b, or a × a.factor + b × b.factor, computed in 64 bits. Returns false, with the
// results spoilt, unless the operands are so small that no result's magnitude can exceed `largest`.
// It takes any number of rows.
using NarrowLoop = bool (*)(const NarrowOperand& a, const NarrowOperand& b, uint32_t n,
                            int64_t largest, bool wide_results, void* results);

struct ExprLoops : ValueLoops {
  std::array<RangeLoop, 5> in_range;  // by the logarithm of the width
  std::array<RangeCallLoop, 5> all_in_range;
  FloatRangeLoop floats_in_range;
  FloatRangeLoop doubles_in_range;
  // The rows whose 16 bytes equal `wanted` in the bits of `mask`.
  RowMask (*masked_equal)(const void* values, uint32_t n, Uint128 wanted, Uint128 mask);
  // Those of `rows` that contain `piece`, which is not empty. It drops their text up to the end of
  // its first occurrence.
  RowMask (*find)(PerRow<Span>& spans, const RowMask& rows, std::string_view piece);
  NarrowLoop narrow_sum;
  NarrowLoop narrow_product;
};

ExprLoops ChooseExprLoops(const Binding& binding);

}  // namespace keyseat::cpu

#endif  // KEYSEAT_PLUGINS_CPU_EXPR_LOOPS_H_
