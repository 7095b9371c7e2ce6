// What the tests of the public grouping calls share: a host, and a model of the results.
#ifndef KEYSEAT_TESTS_GROUP_API_RIG_H_
#define KEYSEAT_TESTS_GROUP_API_RIG_H_

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "keyseat/keyseat.hpp"
#include "tests/support/harness.h"

namespace keyseat::test::api {

using Numbers = std::vector<uint32_t>;
using Columns = std::vector<Values>;

// Degrees, which are equal and ordered modulo 360.
inline const std::string kAngle = "extension<int32>(\"test.angle\")";

// With the bundled plugins, and the one that declares kAngle.
const Registry& AngleRegistry();

// For the best kernels, and for `reference`.
inline auto EachPlugin() { return testing::Values("", "reference"); }
std::string NameOfPlugin(const testing::TestParamInfo<const char*>& info);

Table TableOf(const std::string& signature, const Columns& columns,
              uint32_t batch_rows = UINT32_MAX);
inline Columns Read(const Table& table) { return ReadTable(table.get()); }
// A copy that has been exported and imported.
Table ThroughArrow(const Table& table);

inline Value Nested(Values parts) { return Value(std::move(parts)); }
Value RowOf(const Columns& columns, size_t row);

// With repeats and nulls. At times a column has one value throughout.
Columns DrawRows(const std::string& signature, size_t n, size_t distinct, std::mt19937_64& random);

// Passes the rows as an engine might: sliced, unaligned, behind a selection, and with a column of
// one value as a constant. It then overwrites every buffer.
void Lend(const std::string& signature, Columns rows, std::mt19937_64& random,
          const std::function<void(const kst_batch&)>& use);

// The same for two values exactly if they are equal as keys.
Value Canonical(Value value);
// In ascending sort order, so a null or a NaN comes last.
bool Precedes(const Value& a, const Value& b);
// Canonical, and sorted.
Values SortedRows(const Table& table);

// The Canonical result of count, count_distinct, min, max, or sum of integers.
Value ResultOf(const std::string& function, const Values& arguments);

void ExpectError(kst_code code, const std::string& cause, const std::function<void()>& body);

}  // namespace keyseat::test::api

#endif  // KEYSEAT_TESTS_GROUP_API_RIG_H_
