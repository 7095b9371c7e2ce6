// Checked arithmetic. Loops note the rows that fail; only active rows cause an error.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "plugins/cpu/common/block_values.h"
#include "plugins/cpu/expr/block_operator.h"
#include "plugins/cpu/expr/numbers.h"

namespace keyseat::cpu {
namespace {

// Stores at least the results of `rows`, which are not null, and returns the rows that fail.
using Compute = std::function<RowMask(const RowBlock& a, const RowBlock& b, const RowMask& rows,
                                      void* results)>;

// Returns whether it failed.
template <kst_operator kOp, class T>
bool Checked(T a, T b, T& result) {
  if constexpr (kOp == KST_EXPR_ADD) return __builtin_add_overflow(a, b, &result);
  if constexpr (kOp == KST_EXPR_SUBTRACT) return __builtin_sub_overflow(a, b, &result);
  if constexpr (kOp == KST_EXPR_MULTIPLY) return __builtin_mul_overflow(a, b, &result);
  result = 0;
  if (b == 0) return true;
  // The lowest number over -1 would trap.
  if (b == -1) return kOp == KST_EXPR_DIVIDE && __builtin_sub_overflow(T{0}, a, &result);
  result = kOp == KST_EXPR_DIVIDE ? a / b : a % b;
  return false;
}

template <kst_operator kOp>
RowMask Int64Loop(const void* a, const void* b, uint32_t n, void* results) {
  return RowMask::Where(n, [=](uint32_t i) {
    int64_t result = 0;
    const bool failed = Checked<kOp>(Load<int64_t>(a, i), Load<int64_t>(b, i), result);
    Store(results, i, result);
    return failed;
  });
}

RowMask RemainderOfDoubles(const void* a, const void* b, uint32_t n, void* results) {
  return RowMask::Where(n, [=](uint32_t i) {
    Store(results, i, std::fmod(Load<double>(a, i), Load<double>(b, i)));
    return Load<double>(b, i) == 0;
  });
}

Compute Int64s(kst_operator op, const kst_type& first, const kst_type& second,
               const ValueLoops& loops) {
  ArithmeticLoop loop = op == KST_EXPR_ADD ? loops.add_int64 : loops.subtract_int64;
  if (op == KST_EXPR_MULTIPLY) loop = Int64Loop<KST_EXPR_MULTIPLY>;
  if (op == KST_EXPR_DIVIDE) loop = Int64Loop<KST_EXPR_DIVIDE>;
  if (op == KST_EXPR_REMAINDER) loop = Int64Loop<KST_EXPR_REMAINDER>;
  return [op, &first, &second, loop](const RowBlock& a, const RowBlock& b, const RowMask&,
                                     void* results) {
    static constexpr PerRow<int64_t> kZeros = {};
    PerRow<int64_t> x;
    PerRow<int64_t> y;
    return loop(op == KST_EXPR_NEGATE ? kZeros.data() : ReadIntegers(first, a, x),
                ReadIntegers(second, b, y), a.n, results);
  };
}

Compute Doubles(kst_operator op, const kst_type& first, const kst_type& second,
                const ValueLoops& loops) {
  ArithmeticLoop loop = op == KST_EXPR_ADD ? loops.add_doubles : loops.subtract_doubles;
  if (op == KST_EXPR_MULTIPLY) loop = loops.multiply_doubles;
  if (op == KST_EXPR_DIVIDE) loop = loops.divide_doubles;
  if (op == KST_EXPR_REMAINDER) loop = RemainderOfDoubles;
  return [op, loop, read_first = DoubleReader(first), read_second = DoubleReader(second)](
             const RowBlock& a, const RowBlock& b, const RowMask&, void* results) {
    PerRow<double> x;
    PerRow<double> y;
    if (op == KST_EXPR_NEGATE) x.fill(-0.0);
    return loop(op == KST_EXPR_NEGATE ? x.data() : read_first(a, x), read_second(b, y), a.n,
                results);
  };
}

constexpr Int128 kLargestDecimal = PowerOfTen(kResultDigits) - 1;

// An operand on its way to the result's scale.
struct WideOperand {
  WideOperand(const kst_type& type, int32_t zeros)
      : type(&type),
        factor(PowerOfTen(zeros)),
        range{-kLargestDecimal / factor, kLargestDecimal / factor} {}

  const kst_type* type;
  Int128 factor;
  CountRange range;
};

// Decimals, and integers of which one is a uint64, in 128 bits. `Result` has the result's width.
template <kst_operator kOp, class Result>
Compute WideLoop(const WideOperand& first, const WideOperand& second, CountRange range) {
  return [=](const RowBlock& a, const RowBlock& b, const RowMask& rows, void* results) {
    PerRow<Int128> first_scratch;
    PerRow<Int128> second_scratch;
    const void* xs = ReadWide(*first.type, a, first_scratch);
    const void* ys = ReadWide(*second.type, b, second_scratch);
    return rows.Keep([&](uint32_t i) {
      const auto x = Load<Int128>(xs, i);
      const auto y = Load<Int128>(ys, i);
      if (!first.range.Has(x) || !second.range.Has(y)) return true;
      Int128 result = -x;
      if constexpr (kOp != KST_EXPR_NEGATE) {
        if (Checked<kOp>(x * first.factor, y * second.factor, result)) return true;
      }
      Store(results, i, static_cast<Result>(result));
      return !range.Has(result);
    });
  };
}

template <class Result>
Compute Wides(const TypedOperator& typed, const kst_type& first, const kst_type& second,
              CountRange range) {
  const bool rescales = typed.op != KST_EXPR_MULTIPLY;
  const WideOperand a(first, rescales ? typed.result.scale - first.scale : 0);
  const WideOperand b(second, rescales ? typed.result.scale - second.scale : 0);
  switch (typed.op) {
    case KST_EXPR_ADD:
      return WideLoop<KST_EXPR_ADD, Result>(a, b, range);
    case KST_EXPR_SUBTRACT:
      return WideLoop<KST_EXPR_SUBTRACT, Result>(a, b, range);
    case KST_EXPR_MULTIPLY:
      return WideLoop<KST_EXPR_MULTIPLY, Result>(a, b, range);
    case KST_EXPR_DIVIDE:
      return WideLoop<KST_EXPR_DIVIDE, Result>(a, b, range);
    case KST_EXPR_REMAINDER:
      return WideLoop<KST_EXPR_REMAINDER, Result>(a, b, range);
    default:
      return WideLoop<KST_EXPR_NEGATE, Result>(a, b, range);
  }
}

bool AreInt64s(const TypedOperator& typed) {
  return typed.domain == Domain::kInteger && FitsInt64(DecodedType(*typed.operands.front())) &&
         FitsInt64(DecodedType(*typed.operands.back()));
}

// Most decimals and integers are far smaller than their types allow, so they are first tried in 64
// bits with no check of each row. Each call returns false where that is not safe.
class NarrowArithmetic {
 public:
  static std::optional<NarrowArithmetic> For(const TypedOperator& typed, const ExprLoops& loops) {
    const kst_type& first = DecodedType(*typed.operands.front());
    const kst_type& second = DecodedType(*typed.operands.back());
    const bool multiplies = typed.op == KST_EXPR_MULTIPLY;
    if (typed.domain == Domain::kFloat || typed.op == KST_EXPR_DIVIDE ||
        typed.op == KST_EXPR_REMAINDER || !IsNarrowable(first) || !IsNarrowable(second) ||
        (AreInt64s(typed) && !multiplies)) {  // whose sums are checked with SIMD
      return std::nullopt;
    }
    Int128 first_factor = multiplies ? 1 : UnitRatio(first, typed.result).factor;
    Int128 second_factor = multiplies ? 1 : UnitRatio(second, typed.result).factor;
    if (std::max(first_factor, second_factor) > INT64_MAX) return std::nullopt;
    if (typed.op == KST_EXPR_NEGATE) first_factor = 0;
    if (typed.op == KST_EXPR_NEGATE || typed.op == KST_EXPR_SUBTRACT)
      second_factor = -second_factor;
    NarrowArithmetic narrow;
    narrow.types_ = {&first, &second};
    narrow.factors_ = {static_cast<int64_t>(first_factor), static_cast<int64_t>(second_factor)};
    narrow.largest_ =
        static_cast<int64_t>(std::min<Int128>(CountRange::Of(typed.result).highest, INT64_MAX));
    narrow.has_wide_results_ = typed.result.width == 16;
    narrow.loop_ = multiplies ? loops.narrow_product : loops.narrow_sum;
    return narrow;
  }

  bool TryBlock(const RowBlock& a, const RowBlock& b, void* results) const {
    std::array<PerRow<Int128>, 2> wides;
    std::array<PerRow<int64_t>, 2> narrows;
    return loop_(ReadNarrow(*types_[0], a, factors_[0], wides[0], narrows[0]),
                 ReadNarrow(*types_[1], b, factors_[1], wides[1], narrows[1]), a.n, largest_,
                 has_wide_results_, results);
  }

  // For columns without nulls that need no conversion. It saves a third of the time of blocks.
  bool TryCall(const Application& call) const {
    const kst_batch& batch = call.operands;
    if (call.active != nullptr || batch.selection != nullptr || batch.n_rows < kBlockRows)
      return false;
    std::array<PerRow<Int128>, 2> wides;
    std::array<PerRow<int64_t>, 2> narrows;
    std::array<NarrowOperand, 2> operands;
    for (const size_t i : {0, 1}) {
      const kst_type& type = *types_[i];
      const size_t index = i * (batch.n_columns - 1);
      const kst_column& column = batch.columns[index];
      if (column.validity != nullptr || call.typed.operands[index] != &type ||
          (type.width < 8 && !IsConstant(column))) {
        return false;
      }
      operands[i] =
          ReadNarrow(type, BatchBlock(batch, 0).Column(index), factors_[i], wides[i], narrows[i]);
      operands[i].is_constant = IsConstant(column);
    }
    // Values that are too large mostly show in the first block, which saves a wasted pass.
    for (const uint32_t n : {kBlockRows, batch.n_rows}) {
      if (!loop_(operands[0], operands[1], n, largest_, has_wide_results_, call.out.values.data))
        return false;
    }
    auto* validity = static_cast<uint8_t*>(call.out.validity.data);
    std::fill_n(validity, call.out.validity.size, UINT8_MAX);
    validity[call.out.validity.size - 1] >>= (8 * call.out.validity.size) - batch.n_rows;
    return true;
  }

 private:
  std::array<const kst_type*, 2> types_ = {};
  std::array<int64_t, 2> factors_ = {};
  int64_t largest_ = 0;
  bool has_wide_results_ = false;
  NarrowLoop loop_ = nullptr;
};

Compute ChooseCompute(const TypedOperator& typed, const ExprLoops& loops) {
  const kst_type& first = DecodedType(*typed.operands.front());
  const kst_type& second = DecodedType(*typed.operands.back());
  if (typed.domain == Domain::kFloat) return Doubles(typed.op, first, second, loops);
  if (AreInt64s(typed)) return Int64s(typed.op, first, second, loops);
  const CountRange range = CountRange::Of(typed.result);
  return typed.result.width == 16 ? Wides<Int128>(typed, first, second, range)
                                  : Wides<uint64_t>(typed, first, second, range);
}

[[noreturn]] void Fail(const TypedOperator& typed, const RowBlock& second, const RowMask& failed) {
  if (typed.op != KST_EXPR_DIVIDE && typed.op != KST_EXPR_REMAINDER) throw typed.Overflow();
  uint32_t row = 0;
  while (!failed.Has(row)) ++row;
  PerRow<double> scratch;
  const void* divisors = DoubleReader(DecodedType(*typed.operands[1]))(second, scratch);
  if (Load<double>(divisors, row) == 0) throw typed.DivisionByZero();
  throw typed.Overflow();
}

}  // namespace

Operator MakeArithmetic(const TypedOperator& typed, const ExprLoops& loops) {
  const auto narrow = NarrowArithmetic::For(typed, loops);
  Operator by_block = Blockwise(
      [&typed, narrow, compute = ChooseCompute(typed, loops)](
          const Application&, RowBlock a, RowBlock b, const RowMask& active, void* results) {
        PerRow<int64_t> first_codes;
        PerRow<int64_t> second_codes;
        RowMask rows = FindValues(*typed.operands.front(), a, active, first_codes);
        rows = FindValues(*typed.operands.back(), b, rows, second_codes);
        if (rows.empty() || (narrow && narrow->TryBlock(a, b, results))) return rows;
        const RowMask failed = rows & compute(a, b, rows, results);
        if (!failed.empty()) Fail(typed, b, failed);
        return rows;
      });
  if (!narrow) return by_block;
  return [narrow, by_block = std::move(by_block)](const Application& call) {
    if (!narrow->TryCall(call)) by_block(call);
  };
}

}  // namespace keyseat::cpu
