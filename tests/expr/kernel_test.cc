// cpu_expr against reference, through their function tables, on every SIMD target.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "keyseat/kernel/expr.hpp"
#include "keyseat/kernel/expr_items.hpp"
#include "keyseat/plugin.hpp"
#include "keyseat/sdk/expr.hpp"
#include "keyseat/sdk/output.hpp"
#include "tests/expr/pairs.h"

namespace keyseat::test {
namespace {

using Bits = std::vector<uint8_t>;

// A signature of nullable columns.
std::string Operands(const std::vector<std::string>& types) {
  std::string text;
  for (const std::string& type : types)
    text.append(text.empty() ? "(" : ", ").append(type).append("?");
  return text + ")";
}

// A kernel that binds no helper, called as the library would call it.
class Twin {
 public:
  Twin(std::string_view plugin, kst_operator op, const kst_type& signature, const char* simd,
       const std::string& argument = "")
      : result_(ResultType(op, Children(signature), argument)),
        out_(SharedRegistry().allocator(), result_) {
    for (const LoadedPlugin& loaded : SharedRegistry().Plugins()) {
      if (loaded.descriptor->name != plugin) continue;
      for (const kst_kernel_descriptor* kernel : loaded.kernels()) {
        if (kernel->operation == std::string_view(KST_OP_EXPR)) kernel_ = kernel;
      }
    }
    const std::string name(kOperatorNames[op]);
    const std::array<kst_option, 3> options = {
        {{"operator", name.c_str()}, {"argument", argument.c_str()}, {"simd", simd}}};
    const kst_choice choice = {sizeof choice, nullptr, options.data(), simd == nullptr ? 2U : 3U};
    const kst_type* signatures = &signature;
    const kst_request request = {sizeof request, KST_DEVICE_CPU, KST_OP_EXPR, &signatures, 1,
                                 &choice};
    CallOrThrow(kernel_->bind, kernel_, nullptr, nullptr, &request, &state_);
  }
  ~Twin() { kernel_->unbind(state_); }

  // The failure's message, or else all that the contract fixes of the output.
  std::string Apply(const kst_batch& batch, const uint8_t* active) {
    kst_context context = {};
    context.allocator = &SharedRegistry().allocator();
    kst_error error;
    failed = static_cast<const kst_expr_functions*>(kernel_->functions)
                 ->apply(state_, &context, &batch, active, out_.get(), &error) != KST_OK;
    if (failed) return error.message;
    std::string seen = std::to_string(out_->length) + " " + std::to_string(out_->null_count);
    const auto* values = static_cast<const char*>(out_->values.data);
    if (result_.id == KST_TYPE_BOOL || IsBytes(result_)) seen.append(values, out_->values.size);
    seen.append(static_cast<const char*>(out_->data.data), out_->data.size);
    if (out_->null_count != 0) {
      seen.append(static_cast<const char*>(out_->validity.data), out_->validity.size);
    }
    for (uint32_t i = 0; result_.width != 0 && i < batch.n_rows; ++i) {
      if (out_->null_count != 0 && !GetBit(out_->validity.data, i)) continue;
      const std::string_view value(values + (i * result_.width), result_.width);
      if (result_.id == KST_TYPE_FLOAT && std::isnan(*expr_internal::AsDouble(result_, value))) {
        seen += "NaN";
      } else {
        seen += value;
      }
    }
    return seen;
  }

  // The result of a batch of one row, or the failure's message.
  Value ApplyToOne(const kst_batch& batch) {
    const std::string seen = Apply(batch, nullptr);
    return failed ? Value(seen) : samples::ReadOutput(result_, *out_)[0];
  }

  bool failed = false;

 private:
  kst_type result_;
  Output out_;
  const kst_kernel_descriptor* kernel_ = nullptr;
  void* state_ = nullptr;
};

class ExprKernels : public testing::Test {
 protected:
  struct Variation {
    std::function<std::string(kst_operator op, TypeList operands)> argument;
    std::function<void(size_t column, Value& value)> edit;  // of each value that is not null
    size_t constant = SIZE_MAX;                             // a column that is always constant
  };

  // Each call draws its length, layout, nulls, selection, constants and active rows.
  void Check(const std::string& text, kst_operator first_op, kst_operator last_op,
             const Variation& variation = Variation{{}, {}, SIZE_MAX}) {
    const kst_type& signature = TypeOf(text);
    const uint32_t n = Draw(std::array{0U, 1U, 7U, 64U, 65U, 130U, 130U, 256U, 300U});
    std::vector<Values> values;
    const size_t distinct = Draw(std::array{0, 12, 40});
    for (const kst_type* type : Children(signature)) {
      const Nulls nulls = random_() % 2 == 0 ? Nulls::kNone : Draw(kNullPatterns);
      values.push_back(
          RandomValues(*type, n, random_, nulls, type->id == KST_TYPE_DICTIONARY ? 12 : distinct));
      for (Value& value : values.back()) {
        if (variation.edit && !value.is_null()) variation.edit(values.size() - 1, value);
      }
    }
    OwnedBatch owned(signature, values, Draw(kLayouts));
    for (size_t c = 0; c < values.size(); ++c) {
      if (random_() % 8 == 0 || c == variation.constant)
        owned.columns[c].flags = KST_COLUMN_CONSTANT;
    }
    std::vector<uint32_t> selection(n);
    for (uint32_t& row : selection) row = random_() % n;
    const kst_batch batch = random_() % 4 == 0 ? owned.batch(selection) : owned.batch();
    for (kst_operator op = first_op; op <= last_op; ++op) {
      const std::string argument =
          variation.argument ? variation.argument(op, Children(signature)) : "";
      if (DomainOf(op, Children(signature), argument) == Domain::kRefused) continue;
      SCOPED_TRACE(text + " " + std::string(kOperatorNames[op]) + " " + argument.substr(0, 80) +
                   ", rows: " + std::to_string(n));
      Compare(op, argument, signature, batch);
    }
  }

  static Variation WithArgument(const std::string& argument) {
    return {[argument](kst_operator, TypeList) { return argument; }, {}};
  }

  // Up to `most` pieces, drawn at random.
  std::string Compose(const std::vector<std::string>& pieces, size_t most) {
    std::string text;
    for (size_t n = random_() % (most + 1); n > 0; --n) text += Draw(pieces);
    return text;
  }

  void CheckPairs(const std::vector<std::string>& types, kst_operator first_op,
                  kst_operator last_op, int repeats = 1) {
    for (const std::string& a : types) {
      for (const std::string& b : types) {
        // Operands of one type have loops of their own.
        for (int i = 0; i < repeats * (a == b ? 6 : 1); ++i) {
          Check(Operands({a, b}), first_op, last_op);
        }
      }
    }
  }

  int compared() const { return compared_; }

  template <class Array>
  Array::value_type Draw(const Array& choices) {
    return choices[random_() % choices.size()];
  }

  std::mt19937_64 random_{20};

 private:
  void Compare(kst_operator op, const std::string& argument, const kst_type& signature,
               const kst_batch& batch) {
    Twin plain("reference", op, signature, nullptr, argument);
    Bits some(BitmapBytes(batch.n_rows));
    for (uint8_t& byte : some) byte = static_cast<uint8_t>(random_());
    // Arithmetic on edge values mostly fails, so also try exactly the rows that do not.
    Bits safe(some.size(), 0xff);
    Bits one_more = safe;
    plain.Apply(batch, nullptr);
    const bool any_fails = plain.failed;
    for (uint32_t i = 0; any_fails && i < batch.n_rows; ++i) {
      const uint32_t row = RowAt(batch, i);
      plain.Apply(BatchOf(Columns(batch), 1, &row), nullptr);
      SetBit(safe.data(), i, !plain.failed);
      SetBit(one_more.data(), i, !plain.failed || random_() % 16 == 0);
    }
    std::vector<const uint8_t*> actives = {nullptr, some.data()};
    if (any_fails) actives.insert(actives.end(), {safe.data(), one_more.data()});
    std::vector<std::string> expected;
    expected.reserve(actives.size());
    for (const uint8_t* active : actives) expected.push_back(plain.Apply(batch, active));
    for (const std::string& simd : SimdTargets()) {
      Twin tuned("cpu_expr", op, signature, simd.c_str(), argument);
      for (size_t i = 0; i < actives.size(); ++i) {
        ASSERT_EQ(tuned.Apply(batch, actives[i]), expected[i]) << simd << ", active set " << i;
      }
    }
    ++compared_;
  }

  int compared_ = 0;
};

const std::vector<std::string> kNumbers = {"null",
                                           "int8",
                                           "int16",
                                           "int32",
                                           "int64",
                                           "uint8",
                                           "uint16",
                                           "uint32",
                                           "uint64",
                                           "float16",
                                           "float32",
                                           "float64",
                                           "decimal32(9, 2)",
                                           "decimal64(18, 0)",
                                           "decimal128(38, 2)",
                                           "decimal128(38, 30)",
                                           "dictionary<int8, int32?>"};

const std::vector<std::string> kTexts = {"utf8", "large_utf8", "utf8_view",
                                         "dictionary<int16, utf8_view?>"};

const std::vector<std::string> kScalars = [] {
  std::vector<std::string> types = {"bool",
                                    "decimal128(15, 2)",
                                    "decimal256(76, 40)",
                                    "date32",
                                    "date64",
                                    "time32(s)",
                                    "time64(ns)",
                                    "timestamp(s)",
                                    "timestamp(ns)",
                                    "timestamp(us, \"UTC\")",
                                    "duration(ms)",
                                    "duration(us)",
                                    "fixed_binary(12)",
                                    "fixed_binary(13)",
                                    "binary",
                                    "binary_view"};
  types.insert(types.end(), kNumbers.begin(), kNumbers.end());
  types.insert(types.end(), kTexts.begin(), kTexts.end());
  return types;
}();

// As a literal has them.
std::string StoredBytes(const kst_type& type, const Value& value) {
  if (const auto* bytes = std::get_if<std::string>(&value.cell)) return *bytes;
  const OwnedColumn column = MakeColumn(type, {value}, {0, Placement::kAligned});
  return {static_cast<const char*>(column.view.values),
          static_cast<size_t>(std::max(type.width, 1))};
}

TEST_F(ExprKernels, CompareNumbers) {
  CheckPairs(kNumbers, KST_EXPR_EQUAL, KST_EXPR_GREATER_EQUAL);
  CheckPairs({"int8", "uint64", "decimal128(38, -20)", "decimal128(38, 30)", "decimal256(76, 0)",
              "decimal256(76, 40)", "decimal256(76, -70)"},
             KST_EXPR_EQUAL, KST_EXPR_LESS);
  EXPECT_GT(compared(), 2000);
}

TEST_F(ExprKernels, CompareTimesAndBytes) {
  CheckPairs({"date32", "date64", "timestamp(s)", "timestamp(ns)"}, KST_EXPR_EQUAL,
             KST_EXPR_GREATER_EQUAL, 2);
  CheckPairs({"time32(s)", "time64(us)", "duration(ms)", "duration(ns)"}, KST_EXPR_EQUAL,
             KST_EXPR_LESS, 2);
  CheckPairs({"utf8", "large_utf8", "utf8_view", "dictionary<uint16, utf8_view?>"}, KST_EXPR_EQUAL,
             KST_EXPR_GREATER_EQUAL, 2);
  CheckPairs({"binary", "binary_view", "fixed_binary(3)"}, KST_EXPR_EQUAL, KST_EXPR_LESS, 2);
  EXPECT_GT(compared(), 1000);
}

TEST_F(ExprKernels, Arithmetic) {
  CheckPairs(kNumbers, KST_EXPR_ADD, KST_EXPR_REMAINDER);
  for (const std::string& type : kNumbers) {
    for (int i = 0; i < 4; ++i) Check("(" + type + "?)", KST_EXPR_NEGATE, KST_EXPR_NEGATE);
  }
  EXPECT_GT(compared(), 1500);
}

TEST_F(ExprKernels, LogicAndNullTests) {
  CheckPairs({"null", "bool", "dictionary<int8, bool?>"}, KST_EXPR_EQUAL, KST_EXPR_OR, 4);
  for (const std::string type : {"null", "bool", "dictionary<int8, bool?>", "utf8", "list<int8>",
                                 "extension<int32>(\"x\")"}) {
    for (int i = 0; i < 12; ++i) Check("(" + type + "?)", KST_EXPR_NOT, KST_EXPR_IS_NOT_FALSE);
  }
  EXPECT_GT(compared(), 1000);
}

TEST_F(ExprKernels, CompareWithConstants) {
  const std::vector<std::string> times = {"date32", "date64", "timestamp(s)", "timestamp(ns)"};
  for (const auto* types : {&kNumbers, &times, &kTexts}) {
    for (const std::string& a : *types) {
      for (const std::string& b : *types) {
        for (int i = 0; i < (a == b || types != &kNumbers ? 4 : 1); ++i) {
          Check(Operands({a, b}), KST_EXPR_EQUAL, KST_EXPR_GREATER_EQUAL, {{}, {}, random_() % 2});
        }
      }
    }
  }
  EXPECT_GT(compared(), 2000);
}

// Values of every size, so that blocks fall on both sides of what 64 bits can hold.
TEST_F(ExprKernels, NarrowDecimals) {
  const std::vector<std::string> types = {"int32",
                                          "int64",
                                          "decimal32(9, 2)",
                                          "decimal64(17, 4)",
                                          "decimal128(15, 2)",
                                          "decimal128(38, 2)"};
  for (int i = 0; i < 300; ++i) {
    const Int128 limit = Int128{1} << Draw(std::array{3, 20, 31, 32, 33, 49, 55, 62, 63, 64, 65});
    const auto narrowest = [&](kst_operator op, TypeList operands) -> std::string {
      if (DomainOf(op, operands) != Domain::kDecimal) return "";
      kst_type type = NarrowDecimalResult(op, operands);
      if (i % 3 == 0) type.width = 16;
      if (i % 5 == 0) type.precision = std::min(type.precision, 12);
      return TypeArgument(type);
    };
    const Variation variation = {narrowest,
                                 [&](size_t, Value& x) { std::get<Int128>(x.cell) %= limit; }};
    Check(Operands({Draw(types), Draw(types)}), KST_EXPR_ADD, KST_EXPR_REMAINDER, variation);
    Check(Operands({Draw(types)}), KST_EXPR_NEGATE, KST_EXPR_NEGATE, variation);
  }
  EXPECT_GT(compared(), 1500);
}

// A long call without nulls is first tried whole, which one late value must turn back.
TEST_F(ExprKernels, ArithmeticOnWholeColumns) {
  for (const char* text : {"(decimal128(30, 2), decimal64(15, 1))", "(int8, decimal128(30, 2))",
                           "(decimal64(18, 2), decimal64(18, 2))", "(int64, int64)"}) {
    const kst_type& signature = TypeOf(text);
    for (size_t round = 0; round < 6; ++round) {
      std::vector<Values> values(2, Values(515));
      for (Values& column : values) {
        for (Value& value : column) value = static_cast<int>(random_() % 200) - 100;
      }
      if (round % 2 == 1)
        values[1].back() =
            samples::PowerOfTen(signature.children[1]->precision == 15 ? 14 : 18) - 1;
      OwnedBatch owned(signature, values, Draw(kLayouts));
      if (round >= 2) owned.columns[(round / 2) - 1].flags = KST_COLUMN_CONSTANT;
      for (kst_operator op = KST_EXPR_ADD; op <= KST_EXPR_MULTIPLY; ++op) {
        const std::string expected =
            Twin("reference", op, signature, nullptr).Apply(owned.batch(), nullptr);
        for (const std::string& simd : SimdTargets()) {
          ASSERT_EQ(Twin("cpu_expr", op, signature, simd.c_str()).Apply(owned.batch(), nullptr),
                    expected)
              << text << kOperatorNames[op] << round << simd;
        }
      }
    }
  }
}

TEST_F(ExprKernels, In) {
  for (const std::string& text : kScalars) {
    const kst_type& type = DecodedType(TypeOf(text));
    for (const size_t n_items : {0, 1, 3, 8, 9, 30, 2000}) {
      std::string argument;
      const bool is_listable = type.id != KST_TYPE_NULL && type.id != KST_TYPE_INTERVAL;
      for (const Value& item : RandomValues(type, is_listable ? n_items : 0, random_, Nulls::kNone,
                                            n_items < 100 ? 40 : 0)) {
        AppendItem(argument, type, StoredBytes(type, item), type);
      }
      if (random_() % 3 == 0) AppendItem(argument, type, std::nullopt, type);
      Check(Operands({text}), KST_EXPR_IN, KST_EXPR_IN, WithArgument(argument));
    }
  }
  EXPECT_GT(compared(), 200);
}

TEST_F(ExprKernels, AnItemMatchesWhatEqualsIt) {
  int n_matches = 0;
  for (const std::string& column : kScalars) {
    for (const std::string& literal : kScalars) {
      const kst_type& to = TypeOf(column);
      const kst_type& from = TypeOf(literal);
      if (std::max(from.id, to.id) == KST_TYPE_DICTIONARY || from.id == KST_TYPE_NULL ||
          !HasOneEqual(from, to))
        continue;
      const kst_type& pair = TypeOf(Operands({column, literal}));
      const Values values = RandomValues(to, 40, random_, Nulls::kNone, 30);
      Twin equal("reference", KST_EXPR_EQUAL, pair, nullptr);
      for (const Value& item : RandomValues(from, 12, random_, Nulls::kNone, 30)) {
        std::string argument;
        AppendItem(argument, from, StoredBytes(from, item), to);
        n_matches += argument.empty() ? 0 : 1;
        const OwnedBatch owned(pair, {values, Values(values.size(), item)});
        Twin in("cpu_expr", KST_EXPR_IN, TypeOf(Operands({column})), nullptr, argument);
        ASSERT_EQ(in.Apply(BatchOf(std::span(owned.columns).first(1), owned.n_rows), nullptr),
                  equal.Apply(owned.batch(), nullptr))
            << column << " in " << literal << " " << item;
      }
    }
  }
  EXPECT_GT(n_matches, 1000);
}

TEST_F(ExprKernels, Like) {
  const std::vector<std::string> letters = {"a", "a", "b", "ab",          "é",
                                            "€", "%", "!", "abababababab"};
  const std::vector<std::string> symbols = {"a", "b", "ab", "aba", "é", "€",
                                            "%", "%", "%",  "%",   "_", "!"};
  for (int i = 0; i < 500; ++i) {
    Variation variation = WithArgument(Draw(std::array{"", "", "!", "é", "%"}));
    const size_t longest = Draw(std::array{3, 8, 50});
    variation.edit = [&](size_t c, Value& x) {
      x = c == 0 ? Compose(letters, longest) : Compose(symbols, 5);
    };
    if (i % 5 != 0) variation.constant = 1;
    Check(Operands({Draw(kTexts), Draw(kTexts)}), KST_EXPR_LIKE, KST_EXPR_LIKE, variation);
  }
  EXPECT_EQ(compared(), 500);
}

TEST_F(ExprKernels, Substring) {
  const std::vector<std::string> letters = {"a", "bc", "é", "€", "😀", "nine more"};
  const std::vector<std::string> integers = {"int8", "int64", "uint64", "dictionary<int8, int32?>",
                                             "null"};
  for (int i = 0; i < 200; ++i) {
    const auto edit = [&](size_t c, Value& x) {
      if (c == 0) x = Compose(letters, 8);
      if (c != 0 && i % 4 != 0) std::get<Int128>(x.cell) %= 20;
    };
    std::vector<std::string> types = {Draw(kTexts), Draw(integers), Draw(integers)};
    types.resize(i % 3 == 0 ? 2 : 3);
    Check(Operands(types), KST_EXPR_SUBSTRING, KST_EXPR_SUBSTRING, {{}, edit});
  }
  EXPECT_EQ(compared(), 200);
}

TEST_F(ExprKernels, CaseAndCoalesce) {
  for (const std::string& type : kScalars) {
    const std::string other = IsText(DecodedType(TypeOf(type))) ? Draw(kTexts) : type;
    Check(Operands({"bool", type, other}), KST_EXPR_CASE, KST_EXPR_CASE);
    Check(Operands(
              {"dictionary<int8, bool?>", type, "bool", "null", "null", type, "bool", other, type}),
          KST_EXPR_CASE, KST_EXPR_CASE);
    Check(Operands({type}), KST_EXPR_COALESCE, KST_EXPR_COALESCE);
    Check(Operands({type, "null", other, type}), KST_EXPR_COALESCE, KST_EXPR_COALESCE);
  }
  EXPECT_EQ(compared(), 4 * kScalars.size());
}

TEST_F(ExprKernels, CastAndExtract) {
  const std::vector<std::string> spellings = {"1", "25", "0",          ".",        "-",
                                              "e", " ",  "2024-02-29", " 10:30:00"};
  for (const std::string& from : kScalars) {
    for (const std::string& to : kScalars) {
      Variation variation = WithArgument(TypeArgument(TypeOf(to)));
      const Int128 limit = Draw(std::array{Int128{100}, Int128{1} << 40, Int128{1} << 126});
      variation.edit = [&](size_t, Value& x) {
        if (auto* count = std::get_if<Int128>(&x.cell)) *count %= limit;
        if (IsText(DecodedType(TypeOf(from)))) x = Compose(spellings, 3);
      };
      Check(Operands({from}), KST_EXPR_CAST, KST_EXPR_CAST, variation);
    }
    for (int i = 0; i < 4; ++i) Check(Operands({from}), KST_EXPR_YEAR, KST_EXPR_DAY);
  }
  EXPECT_GT(compared(), 400);
}

TEST(ExprTypes, EveryValueCastsToTheCommonType) {
  for (const std::string& a : kScalars) {
    for (const std::string& b : kScalars) {
      const std::optional<kst_type> common = CommonType(TypeOf(a), TypeOf(b));
      if (!common || !NeedsCast(TypeOf(a), *common)) continue;
      EXPECT_TRUE(CanCast(TypeOf(a), *common)) << a << " and " << b;
    }
  }
  const auto common = [](const char* a, const char* b) {
    return TypeArgument(CommonType(TypeOf(a), TypeOf(b)).value_or(TypeOf("null")));
  };
  EXPECT_EQ(common("int8", "uint8"), "int16");
  EXPECT_EQ(common("int8", "uint64"), "decimal128(20, 0)");
  EXPECT_EQ(common("int32", "decimal32(9, 2)"), "decimal64(12, 2)");
  EXPECT_EQ(common("float32", "int8"), "float64");
  EXPECT_EQ(common("date32", "timestamp(ms)"), "timestamp[ms]");
  EXPECT_EQ(common("utf8", "int8"), "");
}

Value Cast(const std::string& from, const Value& value, const std::string& to) {
  const kst_type& signature = TypeOf(Operands({from}));
  return Twin("reference", KST_EXPR_CAST, signature, nullptr, to)
      .ApplyToOne(OwnedBatch(signature, {{value}}).batch());
}

// Both plugins read and write text with the same code, so these pin it down.
TEST(ExprCast, ReadsAndWritesText) {
  struct Form {
    const char* type;
    Value value;
    const char* written;
    const char* also_read;
  };
  for (const Form& form : std::vector<Form>{
           {"bool", true, "true", " Yes"},
           {"int8", -128, "-128", "-127.5"},
           {"uint64", UINT64_MAX, "18446744073709551615", "+1.8446744073709551615E19"},
           {"decimal32(3, 2)", -5, "-0.05", "-.045"},
           {"decimal128(38, 38)", 0, "0.00000000000000000000000000000000000000", "0e999999999"},
           {"float64", 1e15, "1000000000000000.0", "1e15"},
           {"float64", 1e16, "1e+16", "+10000000000000000."},
           {"float64", -1e-5, "-1e-05", "-.00001"},
           {"float32", double{0.1F}, "0.1", "0.100000001"},
           {"float32", double{1e15F}, "1000000000000000.0", "1e15"},
           {"float64", -HUGE_VAL, "-inf", "-Infinity"},
           {"date32", 19782, "2024-02-29", "2024-2-29 23:59:59"},
           {"date32", -719529, "-0001-12-31", "-00001-12-31"},
           {"date32", INT32_MAX, "5881580-07-11", "5881580-7-11"},
           {"timestamp(ms)", -880, "1969-12-31 23:59:59.12", "1969-12-31T23:59:59.1204"},
           {"timestamp(s, \"UTC\")", 0, "1970-01-01 00:00:00+00", "1970-01-01 5:30+05:30"}}) {
    EXPECT_EQ(Cast(form.type, form.value, "large_utf8"), Value(form.written));
    for (const char* text : {form.written, form.also_read}) {
      EXPECT_EQ(Cast("utf8", text, TypeArgument(TypeOf(form.type))), form.value) << text;
    }
  }
  for (const auto& [text, type] :
       std::vector<std::pair<std::string, std::string>>{{"", "int8"},
                                                        {"127.5", "int8"},
                                                        {"-1", "uint8"},
                                                        {"1 2", "int8"},
                                                        {"1e", "int8"},
                                                        {".", "int8"},
                                                        {"1e38", "decimal128(38, 0)"},
                                                        {"1e39", "float32"},
                                                        {"+-1", "float64"},
                                                        {"2", "bool"},
                                                        {"2023-02-29", "date32"},
                                                        {"24-01-01", "date32"},
                                                        {"2024-01-01 24:00", "timestamp[s]"},
                                                        {"2024-01-01 00:00Z", "timestamp[s]"},
                                                        {"2024-01-01 00:00", "timestamp[s, UTC]"},
                                                        {"2263-01-01", "timestamp[ns]"}}) {
    EXPECT_EQ(
        Cast("utf8", text, type),
        Value(std::string("cannot cast the text '").append(text).append("' to ").append(type)));
  }
}

TEST(ExprCast, RoundsAsDuckDb) {
  EXPECT_EQ(Cast("float64", 2.5, "int32"), Value(2));
  EXPECT_EQ(Cast("decimal32(2, 1)", -25, "int32"), Value(-3));
  EXPECT_EQ(Cast("float64", 0.125, "decimal32(5, 2)"), Value(13));
  EXPECT_EQ(Cast("timestamp(ms)", -1500, "timestamp[s]"), Value(-2));
  EXPECT_EQ(Cast("timestamp(ms)", -1, "date32"), Value(-1));
  EXPECT_EQ(Cast("float64", 127.5, "int8"),
            Value("overflow in \"cast\": the result does not fit in int8"));
}

TEST(ExprLike, TakesPolynomialTime) {
  std::string pattern;
  for (int i = 0; i < 40; ++i) pattern += "%a_";
  const kst_type& signature = TypeOf("(utf8, utf8)");
  const OwnedBatch owned(signature, {{std::string(2000, 'a')}, {pattern + "%b"}});
  for (const char* plugin : {"reference", "cpu_expr"}) {
    EXPECT_EQ(Twin(plugin, KST_EXPR_LIKE, signature, nullptr).ApplyToOne(owned.batch()),
              Value(false));
  }
}

// Gives 0.07 for any operator, so that its results can be told apart.
class SevenCents {
 public:
  explicit SevenCents(const Binding& binding) : typed_(binding) {}

  void Apply(const kst_context& context, const kst_batch& operands, const uint8_t* /*active*/,
             kst_output& out) const {
    typed_.Prepare(*context.allocator, operands.n_rows, out);
    for (uint32_t i = 0; i < operands.n_rows; ++i) Store(out.values.data, i, Int128{7});
  }

 private:
  TypedOperator typed_;
};

KEYSEAT_STATIC_PLUGIN(StartSevenCents, plugin, "seven_cents", "1", "") {
  plugin.Add<ExprOperation<SevenCents>>({"expr", "(decimal32(9, 2), decimal32(9, 2))", "operator"});
}

TEST(ExprBind, AKernelWithoutTheArgumentServesOnlyOperatorsThatNeedNone) {
  Registry registry;
  registry.LoadStatic(StartSevenCents);
  const Side side("(a: decimal32(9, 2), b: decimal32(9, 2))", {{100}, {200}});
  const Expr expr = Expr::Parse("left.a + left.b = 0.07 and coalesce(left.a, left.b) = 1");
  std::array<uint8_t, 1> kept = {};
  Evaluator(Predicate(registry, {}, expr, side.signature, side.signature), {})
      .Run({}, side.pairs(), side.pairs(), kept);
  EXPECT_EQ(kept[0], 1);
}

TEST(ExprBind, RefusesMalformedRequests) {
  const auto code = [](const std::string& signature, const char* op) {
    return ErrorFrom([&] { BindKernel(KST_OP_EXPR, {signature}, nullptr, {{"operator", op}}); })
        .code();
  };
  EXPECT_EQ(code("(int8, int8)", "<"), KST_OK);
  EXPECT_EQ(code("(int8, int8)", "xor"), KST_INVALID);
  EXPECT_EQ(code("(int8)", "<"), KST_INVALID);
  EXPECT_EQ(code("(int8, utf8)", "<"), KST_UNSUPPORTED);
  EXPECT_EQ(code("(date32)", "extract day"), KST_INVALID);  // it has no argument
}

TEST(ExprBind, RefusesMalformedArguments) {
  const auto code = [](const std::string& signature, const char* op, const char* argument) {
    return ErrorFrom([&] {
             BindKernel(KST_OP_EXPR, {signature}, nullptr,
                        {{"operator", op}, {"argument", argument}});
           })
        .code();
  };
  EXPECT_EQ(code("(int16)", "in", "0100,null,"), KST_OK);
  for (const char* list : {"0100", "01,", "010,", "01zz,", ","}) {
    EXPECT_EQ(code("(int16)", "in", list), KST_INVALID) << list;
  }
  EXPECT_EQ(code("(utf8, utf8)", "like", "ab"), KST_INVALID);
  EXPECT_EQ(code("(bool, int8, int16)", "case", ""), KST_UNSUPPORTED);
  for (const char* type :
       {"", "int7", "decimal64(19, 0)", "decimal128(5, -1)", "decimal(", "date32"}) {
    EXPECT_EQ(code("(int8)", "cast", type), KST_UNSUPPORTED) << type;
  }
  EXPECT_EQ(code("(decimal32(9, 2), int8)", "+", "decimal64(10, 3)"), KST_UNSUPPORTED);
  EXPECT_EQ(code("(timestamp(s, \"Asia/Tokyo\"))", "extract day", ""), KST_UNSUPPORTED);
}

}  // namespace
}  // namespace keyseat::test
