// The descriptor of each built-in operation. The headers in keyseat/abi have their contracts.
#include <array>
#include <string_view>
#include <utility>

#include "keyseat/abi/conformance.h"
#include "keyseat/abi/decompress.h"
#include "keyseat/abi/nesting.h"
#include "keyseat/plugin.h"
#include "keyseat/sdk/describe.hpp"
#include "lib/registry/operations.h"

namespace keyseat::lib {
namespace {

kst_code CallCases(const void* functions, void* state, const kst_context* context,
                   const kst_call* call, kst_error* error) {
  return Guard(error, [&] {
    const auto& table = *static_cast<const kst_cases_functions*>(functions);
    const std::string_view method = call->method == nullptr ? "" : call->method;
    auto* wanted = internal::ArgumentOf<kst_case>(*call, 0);
    if (method == "describe") return CallOrThrow(table.describe, state, context, wanted);
    if (call->instance == nullptr) throw Invalid("a call of \"cases\" needs an instance");
    if (method == "prepare")
      return CallOrThrow(table.prepare, state, context, wanted, call->instance);
    if (method == "free") return table.free(std::exchange(*call->instance, nullptr));
    if (method != "verify")
      throw Invalid("a call of \"cases\" needs the method describe, prepare, verify or free");
    if (*call->instance == nullptr || wanted->made == nullptr)
      throw Invalid("a call of \"cases\" needs a call that has been made");
    CallOrThrow(table.verify, *call->instance, context, wanted->made);
  });
}

kst_code CallDecompress(const void* functions, void* state, const kst_context* context,
                        const kst_call* call, kst_error* error) {
  return Guard(error, [&] {
    const auto& table = *static_cast<const kst_decompress_functions*>(functions);
    const std::string_view method = call->method == nullptr ? "" : call->method;
    auto* pages = internal::ArgumentOf<kst_decompression>(*call, 0);
    if (method == "check_sizes") return CallOrThrow(table.check_sizes, state, context, pages);
    if (method == "decompress") return CallOrThrow(table.decompress, state, context, pages);
    throw Invalid("a call of \"decompress\" needs the method check_sizes or decompress");
  });
}

constexpr kst_input_kind kColumn = KST_INPUT_ONE_COLUMN;
constexpr kst_input_kind kKeys = KST_INPUT_KEYS;
constexpr kst_input_kind kOrdered = KST_INPUT_ORDERED_KEYS;

constexpr OptionSpec kAlgorithm = {"algorithm", KST_OPTION_TEXT, false,
                                   "spark_murmur3 spark_xxhash64 iceberg_murmur3"};
constexpr OptionSpec kNullsEqual = {"nulls_equal", KST_OPTION_COLUMN_FLAGS};
constexpr OptionSpec kDescending = {"descending", KST_OPTION_COLUMN_FLAGS};
constexpr OptionSpec kNullsFirst = {"nulls_first", KST_OPTION_COLUMN_FLAGS};
constexpr OptionSpec kPhysicalType = {"physical_type", KST_OPTION_TEXT, true};
constexpr OptionSpec kTypeLength = {"type_length", KST_OPTION_COUNT};

constexpr TableSpec kDecodeFunctions = {"kst_decode_functions", 6};

constexpr std::array kBuiltIns = {
    Describe({KST_OP_HASH,
              {kKeys},
              {kAlgorithm, {"table_seed", KST_OPTION_COUNT}, {"mixed_kinds", KST_OPTION_FLAG}}},
             {"kst_hash_functions"}),
    Describe({KST_OP_PARTITION, {kKeys}, {kAlgorithm}}, {"kst_partition_functions", 2}),
    Describe({KST_OP_EQUAL, {kKeys, kKeys}, {kNullsEqual}, KST_OPERATION_COMPARES},
             {"kst_equal_functions"}),
    Describe({KST_OP_JOIN,
              {kKeys, kKeys},
              {kNullsEqual, {"null_aware", KST_OPTION_FLAG}},
              KST_OPERATION_COMPARES},
             {"kst_join_functions", 11}),
    Describe({KST_OP_JOIN_ROWS, {kKeys}, {kNullsEqual}}, {"kst_join_rows_functions", 7}),

    Describe({KST_OP_GROUP, {kKeys}}, {"kst_group_functions", 3}),
    Describe({KST_OP_AGGREGATE,
              {KST_INPUT_ANY},
              {{"function", KST_OPTION_TEXT, true,
                "sum count avg min max any_value var_samp stddev_samp"}}},
             {"kst_aggregate_functions", 8}),

    Describe({KST_OP_SORT, {kOrdered}, {kDescending, kNullsFirst}}, {"kst_sort_functions"}),
    Describe(
        {KST_OP_BOUNDS, {kOrdered, kOrdered}, {kDescending, kNullsFirst}, KST_OPERATION_COMPARES},
        {"kst_bounds_functions"}),
    Describe({KST_OP_TOP_K,
              {kOrdered},
              {{"k", KST_OPTION_COUNT, true, "10 1000"}, kDescending, kNullsFirst}},
             kChoosesRows),
    Describe({KST_OP_SORT_KEY, {kColumn}}, KEYSEAT_TYPED_TABLE(kst_sort_key_functions, make_keys)),

    Describe({KST_OP_EXPR,
              {KST_INPUT_ANY},
              {{"operator", KST_OPTION_TEXT, true}, {"argument", KST_OPTION_TEXT}}},
             {"kst_expr_functions"}),

    Describe({KST_OP_GATHER, {kColumn}, {{"detach", KST_OPTION_FLAG}}}, {"kst_gather_functions"}),
    Describe({KST_OP_CONCATENATE, {kColumn}}, {"kst_concatenate_functions"}),
    Describe({KST_OP_SELECT, {kColumn}}, {"kst_select_functions"}),
    Describe({KST_OP_FILTER, {kColumn}}, {"kst_filter_functions"}),
    Describe({KST_OP_SCATTER, {kColumn}}, {"kst_scatter_functions"}),
    Describe({KST_OP_NULL_COUNT, {kColumn}}, {"kst_null_count_functions"}),
    Describe({KST_OP_ROW_NUMBERS, {kColumn}},
             KEYSEAT_TYPED_TABLE(kst_row_numbers_functions, convert)),
    Describe({KST_OP_SPREAD, {kColumn}}, KEYSEAT_TYPED_TABLE(kst_spread_functions, spread)),
    Describe({KST_OP_PACK_ROWS, {KST_INPUT_ANY}}, {"kst_pack_rows_functions", 3}),

    Describe({KST_OP_DECOMPRESS,
              {kColumn},
              {{"codec", KST_OPTION_TEXT, true, "SNAPPY GZIP ZSTD LZ4_RAW LZ4 BROTLI"}}},
             {"kst_decompress_functions", 3, CallDecompress}),
    Describe({KST_OP_DECODE_LEVELS,
              {kColumn},
              {{"encoding", KST_OPTION_TEXT, true, "RLE BIT_PACKED"},
               {"max_level", KST_OPTION_COUNT, true, "1 3 2 0 5 15 100 300 32767"}}},
             kDecodeFunctions),
    Describe({KST_OP_DECODE_INTEGERS,
              {kColumn},
              {{"encoding", KST_OPTION_TEXT, true, "RLE PLAIN BIT_PACKED"},
               {"bit_width", KST_OPTION_COUNT, true, "12 3 20"}}},
             kDecodeFunctions),
    Describe({KST_OP_DECODE_VALUES,
              {kColumn},
              {{"encoding", KST_OPTION_TEXT, true}, kPhysicalType, kTypeLength}},
             kDecodeFunctions),
    Describe({KST_OP_DECODE_PAGES, {kColumn}, {kPhysicalType, kTypeLength}},
             KEYSEAT_TYPED_TABLE(kst_decode_pages_functions, decode)),
    Describe({KST_OP_SPLIT_LEVELS, {kColumn}},
             KEYSEAT_TYPED_TABLE(kst_split_levels_functions, split)),
    Describe({KST_OP_ASSEMBLE_NODE, {kColumn}},
             KEYSEAT_TYPED_TABLE(kst_assemble_node_functions, assemble)),
    Describe({KST_OP_SHIFT_CODES, {kColumn}},
             KEYSEAT_TYPED_TABLE(kst_shift_codes_functions, shift)),

    Describe({KST_OP_SAMPLE, {kColumn}}, KEYSEAT_TYPED_TABLE(kst_sample_functions, sample)),
    Describe({KST_OP_CASES, {kColumn}}, {"kst_cases_functions", 4, CallCases}),
};

}  // namespace

const kst_operation_descriptor kUndescribed = Describe({""}, kGenericFunctions);

const kst_operation_descriptor* FindBuiltIn(std::string_view name) {
  for (const kst_operation_descriptor& operation : kBuiltIns) {
    if (operation.name == name) return &operation;
  }
  return nullptr;
}

}  // namespace keyseat::lib
