#include "tests/group/api_rig.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "gmock/gmock.h"
#include "hosts/samples/overwrite.h"
#include "keyseat/kernel/hash.hpp"
#include "keyseat/sdk/key_type.hpp"

namespace keyseat::test::api {
namespace {

struct Angle {
  static constexpr const char* kName = "test.angle";
  using Value = int32_t;
  static int32_t SortKey(int32_t degrees) { return ((degrees % 360) + 360) % 360; }
  static uint64_t Hash(int32_t degrees) { return HashWord(SortKey(degrees)); }
  static bool Equal(int32_t a, int32_t b) { return SortKey(a) == SortKey(b); }
};

KEYSEAT_STATIC_PLUGIN(angle_plugin_init, plugin, "angle", "1", "Degrees") {
  AddKeyType<Angle>(plugin);
}

}  // namespace

const Registry& AngleRegistry() {
  static const Registry kRegistry = [] {
    Registry registry;
    registry.LoadStatic(angle_plugin_init);
    return registry;
  }();
  return kRegistry;
}

std::string NameOfPlugin(const testing::TestParamInfo<const char*>& info) {
  return *info.param == '\0' ? "tuned" : info.param;
}

Table TableOf(const std::string& signature, const Columns& columns, uint32_t batch_rows) {
  return Table(MakeTable(signature, columns, batch_rows).release());
}

Table ThroughArrow(const Table& table) {
  ArrowArrayStream stream;
  table.Export(&stream);
  return Table::Import({}, &stream);
}

Value RowOf(const Columns& columns, size_t row) {
  Values fields;
  for (const Values& column : columns) fields.push_back(column[row]);
  return Nested(std::move(fields));
}

Columns DrawRows(const std::string& signature, size_t n, size_t distinct, std::mt19937_64& random) {
  Columns columns;
  for (const kst_type* type : Children(TypeOf(signature))) {
    Values& column = columns.emplace_back(RandomValues(*type, n, random, Nulls::kFew, distinct));
    if (n != 0 && random() % 6 == 0) std::ranges::fill(column, Value(column[0]));
  }
  return columns;
}

void Lend(const std::string& signature, Columns rows, std::mt19937_64& random,
          const std::function<void(const kst_batch&)>& use) {
  const auto n = static_cast<uint32_t>(rows[0].size());
  // The rows are then stored backwards, and each twice.
  Numbers selection(random() % 2 == 0 ? n : 0);
  for (uint32_t i = 0; i < selection.size(); ++i) selection[i] = (2 * (n - 1 - i)) + (i % 2);
  std::vector<bool> is_constant;
  for (Values& column : rows) {
    is_constant.push_back(n != 0 && std::ranges::count(column, column[0]) == n);
    Values stored;
    for (size_t i = 0; i < 2 * selection.size(); ++i) stored.push_back(column[n - 1 - (i / 2)]);
    if (!selection.empty()) column = std::move(stored);
    if (is_constant.back()) column.resize(1);
  }
  OwnedBatch owned(TypeOf(signature), rows, kLayouts.at(random() % kLayouts.size()));
  for (size_t c = 0; c < rows.size(); ++c) {
    if (is_constant[c]) owned.columns[c].flags = KST_COLUMN_CONSTANT;
  }
  const kst_batch batch = BatchOf(owned.columns, n, selection.empty() ? nullptr : selection.data());
  use(batch);
  samples::Overwrite(batch);
}

Value Canonical(Value value) {
  if (auto* real = std::get_if<double>(&value.cell)) {
    *real = std::isnan(*real) ? std::numeric_limits<double>::quiet_NaN() : *real + 0.0;
  } else if (auto* parts = std::get_if<Values>(&value.cell)) {
    for (Value& part : *parts) part = Canonical(std::move(part));
  }
  return value;
}

bool Precedes(const Value& a, const Value& b) {
  if (a.is_null() || b.is_null()) return !a.is_null();
  if (const auto* number = std::get_if<Int128>(&a.cell)) return *number < std::get<Int128>(b.cell);
  if (const auto* real = std::get_if<double>(&a.cell)) {
    return !std::isnan(*real) && !(*real >= std::get<double>(b.cell));
  }
  if (const auto* bytes = std::get_if<std::string>(&a.cell)) {
    return *bytes < std::get<std::string>(b.cell);
  }
  return std::ranges::lexicographical_compare(std::get<Values>(a.cell), std::get<Values>(b.cell),
                                              Precedes);
}

Values SortedRows(const Table& table) {
  const Columns columns = Read(table);
  Values rows;
  for (size_t row = 0; row < table.row_count(); ++row)
    rows.push_back(Canonical(RowOf(columns, row)));
  std::ranges::sort(rows, Precedes);
  return rows;
}

Value ResultOf(const std::string& function, const Values& arguments) {
  Values values;
  for (const Value& value : arguments) {
    if (!value.is_null()) values.push_back(Canonical(value));
  }
  if (function == "count") return values.size();
  if (function == "count_distinct") {
    return std::unordered_set<Value, samples::ValueHash>(values.begin(), values.end()).size();
  }
  if (values.empty()) return kNull;
  if (function == "min") return std::ranges::min(values, Precedes);
  if (function == "max") return std::ranges::max(values, Precedes);
  Int128 sum = 0;
  for (const Value& value : values) sum += std::get<Int128>(value.cell);
  return sum;
}

void ExpectError(kst_code code, const std::string& cause, const std::function<void()>& body) {
  const Error error = ErrorFrom(body);
  EXPECT_EQ(error.code(), code) << cause << ": " << error.what();
  EXPECT_THAT(error.what(), testing::HasSubstr(cause));
}

}  // namespace keyseat::test::api
