// Any operation from tables to a table. All that is known of it is its descriptor.
#include <deque>

#include "hosts/cases/harness/operation.h"

namespace keyseat::cases {
namespace {

std::string InputName(size_t input) { return "input " + std::to_string(input + 1); }

void MakeTables(Maker& maker, uint32_t n_rows) {
  const size_t distinct = maker.OneOf({0, 0, 3, 8, 60});
  for (size_t i = 0; i < maker.request.signatures.size(); ++i) {
    // A result may have a row for each pair, so in a check only the first input is ever long.
    const uint32_t n = i == 0 ? n_rows : maker.Vary(n_rows, {std::min(maker.Length(), 70U)});
    maker.AddBatches(InputName(i).c_str(), maker.signature(i), n, distinct);
  }
}

// The rows of one input's batches.
struct WholeInput {
  std::vector<const kst_batch*> batches;
  std::vector<Values> columns;
  std::vector<uint32_t> row_numbers;
};

WholeInput Collect(const Run& run, size_t index) {
  WholeInput whole;
  for (size_t i = 0; i < run.staged.size(); ++i) {
    const Input& input = run.test.inputs[i];
    if (input.name != InputName(index)) continue;
    whole.batches.push_back(run.batch(i));
    whole.columns.resize(input.columns.size());
    for (uint32_t row = 0; row < input.n_rows; ++row) {
      whole.row_numbers.push_back(input.selection ? (*input.selection)[row]
                                                  : whole.row_numbers.size());
      for (size_t c = 0; c < input.columns.size() && run.is_oracle; ++c) {
        whole.columns[c].push_back(input.At(c, row));
      }
    }
  }
  return whole;
}

// Checks that each names a row of the input. The oracle's are turned into the kernel's numbers.
void ResolveRowNumbers(const Run& run, std::vector<uint32_t> numbers, Values& rows) {
  if (!run.is_oracle) std::ranges::sort(numbers);
  for (Value& row : rows) {
    const auto* number = std::get_if<Int128>(&row.cell);
    Expect(number != nullptr && (run.is_oracle ? *number < std::ssize(numbers)
                                               : std::ranges::binary_search(numbers, *number)),
           "a row number of the result names no row of the input");
    if (run.is_oracle) row = numbers[*number];
  }
}

// The oracle gets each input as one plain batch, since it may be the very kernel under test.
Answer RunTables(Run& run) {
  const Request& request = run.subject.request;
  std::deque<Staged> plain;
  std::vector<const kst_batches*> inputs;
  std::vector<uint32_t> row_numbers;
  run.measured_inputs.clear();
  for (size_t i = 0; i < request.signatures.size(); ++i) {
    WholeInput whole = Collect(run, i);
    if (run.is_oracle) {
      plain.emplace_back(PlainInput("", request.signatures[i], std::move(whole.columns)));
      whole.batches = {&plain.back().batch()};
    }
    inputs.push_back(run.OnDevice(run.Batches(std::move(whole.batches))));
    run.measured_inputs.push_back(i);
    if (i == 0) row_numbers = std::move(whole.row_numbers);
  }
  const kst_type* type = samples::FunctionsOf<kst_table_functions>(run.kernel)
                             .result_type(samples::StateOf(run.kernel));
  Expect(type != nullptr && type->id == KST_TYPE_STRUCT, "result_type gives no signature");
  const bool gives_rows = DescriptorOf(run.registry, request.operation).result == KST_RESULT_ROWS;
  Expect(!gives_rows || (type->n_children == 1 && NonNullable(*type->children[0]) == "uint32"),
         "the result is not one uint32 column of row numbers");
  Output out = run.NewOutput(*type);
  run.Time(run.StepOf(&kst_table_functions::run, inputs.data(), out->children));

  const kst_output fetched = run.Fetch(out);
  Answer answer;
  for (size_t c = 0; c < type->n_children; ++c) {
    const kst_output& column = fetched.children[c];
    Expect(column.length == fetched.children[0].length, "the result's columns differ in length");
    Expect(column.null_count == 0 || IsNullable(*type->children[c]),
           "a column of the result has nulls, and its type is not nullable");
    answer.emplace_back("column " + std::to_string(c), ReadResult(*type->children[c], column));
  }
  if (gives_rows) ResolveRowNumbers(run, std::move(row_numbers), answer[0].values);
  return answer;
}

}  // namespace

const Operation kTableCases = {.make = MakeTables,
                               .run = RunTables,
                               .benchmarks = {"type=(int64)|(float64)|(utf8)|(int32, utf8)"},
                               .is_own_oracle = true};

}  // namespace keyseat::cases
