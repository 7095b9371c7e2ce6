#include "keyseat/kernel/hash.hpp"

#include "hosts/cases/harness/laws.h"
#include "keyseat/cpp/type.hpp"

namespace keyseat::cases {
namespace {

void MakeHash(Maker& maker, uint32_t n_rows) { maker.AddBatch("keys", n_rows); }

template <class Hash>
Values HashesAs(Run& run, const Kernel& kernel, const kst_batch& keys) {
  const std::span hashes = run.Array<Hash>(keys.n_rows);
  run.Time(run.StepOn(samples::FunctionsOf<kst_hash_functions>(kernel).hash,
                      samples::StateOf(kernel), &keys, hashes.data()));
  return ValuesOf(hashes);
}

Values Hashes(Run& run, const Kernel& kernel, const kst_batch& keys) {
  if (kst_kernel_hash_width(kernel.get()) == 4) return HashesAs<int32_t>(run, kernel, keys);
  return HashesAs<uint64_t>(run, kernel, keys);
}

Answer RunHash(Run& run) { return {{"hashes", Hashes(run, run.kernel, *run.batch())}}; }

// The signature with its one column's storage in each other layout of text or binary.
std::vector<std::string> OtherLayouts(const kst_type& signature) {
  const kst_type& type = *signature.children[0];
  if (signature.n_children != 1 || type.id != KST_TYPE_EXTENSION || !IsBytes(*type.children[0])) {
    return {};
  }
  std::vector<std::string> others;
  for (const kst_type_id step : {0, 1, 2}) {
    kst_type storage = *type.children[0];
    storage.struct_size = sizeof storage;
    storage.id = (IsText(storage) ? KST_TYPE_UTF8 : KST_TYPE_BINARY) + step;
    const kst_type* child = &storage;
    kst_type other = type;
    other.struct_size = sizeof other;
    other.children = &child;
    if (storage.id != type.children[0]->id) others.push_back("(" + FormatType(other) + ")");
  }
  return others;
}

void CheckEqualHashAlike(Run& run, const std::vector<Row>& rows, const Values& hashes) {
  const Matrix matrix = EqualRows(run, rows, "hash alike");
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!matrix[j][i] || hashes[i] == hashes[j]) continue;
      BreakLaw("equal values hash alike", ShowRow(rows[j]) + " equals " + ShowRow(rows[i]) +
                                              ", but they hash to " + Show(hashes[j]) + " and " +
                                              Show(hashes[i]));
    }
  }
}

void CheckHashLaws(Run& run, const Answer& answer) {
  const Values& hashes = answer[0].values;
  const std::string& signature = run.subject.request.signatures[0];
  const std::vector<Row> rows = FirstRows(run.test.inputs[0], SIZE_MAX);
  const auto expect_same = [&](size_t i, const Value& other, const std::string& where) {
    if (hashes[i] == other) return;
    BreakLaw("a value has one hash", ShowRow(rows[i]) + " in row " + std::to_string(i) +
                                         " hashes to " + Show(hashes[i]) + ", but to " +
                                         Show(other) + " " + where);
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    expect_same(i, Hashes(run, run.kernel, StageRows(signature, {rows[i]}).batch())[0], "alone");
    if (rows[i] != Row(1) || !run.option("algorithm").empty()) continue;
    expect_same(i, kNullHash, "in a column of any other type");
  }
  Request request = run.subject.request;
  for (const std::string& other : OtherLayouts(TypeOf(signature))) {
    request.signatures = {other};
    const std::optional<Kernel> kernel = BindAny(run, request);
    if (!kernel) continue;
    const Values theirs = Hashes(run, *kernel, StageRows(other, rows).batch());
    for (size_t i = 0; i < rows.size(); ++i) expect_same(i, theirs[i], "as " + other);
  }
  CheckEqualHashAlike(run, FirstRows(run.test.inputs[0], kLawRows), hashes);
}

const Registration kHashCases(
    KST_OP_HASH, MakeHash, RunHash,
    {.check_laws = CheckHashLaws,
     .more_options = {"table_seed=7", "table_seed=8; mixed_kinds=1"},
     .benchmarks = {
         "type=(int32)|(int64)|(float64)|(timestamp(us))|(decimal128(38, 2))|(utf8)|"
         "(utf8_view)|(dictionary<int32, utf8>)|(list<int32>)|(int64, int32, utf8)",
         "type=(int64)|(utf8); algorithm=spark_murmur3|spark_xxhash64|iceberg_murmur3"}});

}  // namespace
}  // namespace keyseat::cases
