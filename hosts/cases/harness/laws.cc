#include "hosts/cases/harness/laws.h"

namespace keyseat::cases {

std::vector<Row> FirstRows(const Input& input, size_t most) {
  std::vector<Row> rows(std::min<size_t>(input.n_rows, most));
  for (size_t row = 0; row < rows.size(); ++row) {
    for (size_t c = 0; c < input.columns.size(); ++c) rows[row].push_back(input.At(c, row));
  }
  return rows;
}

std::optional<Kernel> BindAny(const Run& run, const Request& request) {
  try {
    return samples::Bind(run.registry, request, "", run.context.device);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Staged StageRows(const std::string& signature, const std::vector<Row>& rows) {
  std::vector<Values> columns(TypeOf(signature).n_children);
  for (const Row& row : rows) {
    for (size_t c = 0; c < columns.size(); ++c) columns[c].push_back(row[c]);
  }
  return Staged(PlainInput("", signature, std::move(columns)));
}

std::string ShowRow(const Row& row) { return row.size() == 1 ? Show(row[0]) : Show(row); }

Values CompareRows(Run& run, const Kernel& equal, const std::vector<std::string>& signatures,
                   const std::vector<Row>& left, const std::vector<Row>& right) {
  const std::span bits = run.Array<uint8_t>(BitmapBytes(left.size()));
  run.Call(run.StepOn(samples::FunctionsOf<kst_equal_functions>(equal).equal,
                      samples::StateOf(equal), &StageRows(signatures[0], left).batch(),
                      &StageRows(signatures[1], right).batch(), bits.data()));
  return BitsOf(bits.data(), left.size());
}

Matrix ComparePairs(Run& run, const Kernel& equal, const std::vector<std::string>& signatures,
                    const std::vector<Row>& rows) {
  std::vector<Row> left;
  std::vector<Row> right;
  for (const Row& row : rows) {
    left.insert(left.end(), rows.size(), row);
    right.insert(right.end(), rows.begin(), rows.end());
  }
  const Values bits = CompareRows(run, equal, signatures, left, right);
  Matrix matrix(rows.size());
  for (size_t i = 0; i < bits.size(); ++i) matrix[i / rows.size()].push_back(bits[i] == 1);
  return matrix;
}

Matrix EqualRows(Run& run, const std::vector<Row>& rows, const std::string& must,
                 const Options& options) {
  const std::vector signatures(2, run.subject.request.signatures[0]);
  const std::optional<Kernel> equal = BindAny(run, {KST_OP_EQUAL, signatures, options});
  if (!equal) throw Uncheckable("no \"equal\" kernel says which values must " + must);
  return ComparePairs(run, *equal, signatures, rows);
}

void BreakLaw(const std::string& law, const std::string& evidence) {
  throw Fault("broken law, " + law, evidence);
}

}  // namespace keyseat::cases
