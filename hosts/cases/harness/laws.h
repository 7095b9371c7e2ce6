// What the laws of "hash", "equal" and "sort_key" share.
#ifndef KEYSEAT_HOSTS_CASES_HARNESS_LAWS_H_
#define KEYSEAT_HOSTS_CASES_HARNESS_LAWS_H_

#include <string>
#include <vector>

#include "hosts/cases/harness/operation.h"

namespace keyseat::cases {

// The laws compare every pair of so many rows.
inline constexpr size_t kLawRows = 24;

using Row = Values;

std::vector<Row> FirstRows(const Input& input, size_t most);
// Of any plugin, on the run's device.
std::optional<Kernel> BindAny(const Run& run, const Request& request);
Staged StageRows(const std::string& signature, const std::vector<Row>& rows);
std::string ShowRow(const Row& row);

// Whether left[i] equals right[i], by an "equal" kernel that is bound for `signatures`.
Values CompareRows(Run& run, const Kernel& equal, const std::vector<std::string>& signatures,
                   const std::vector<Row>& left, const std::vector<Row>& right);
// The same for every pair of `rows`.
using Matrix = std::vector<std::vector<bool>>;
Matrix ComparePairs(Run& run, const Kernel& equal, const std::vector<std::string>& signatures,
                    const std::vector<Row>& rows);
// That, by whichever kernel serves the run's signature. If none does, the request is Uncheckable
// because nothing says which values `must` do something.
Matrix EqualRows(Run& run, const std::vector<Row>& rows, const std::string& must,
                 const Options& options = {});

[[noreturn]] void BreakLaw(const std::string& law, const std::string& evidence);

}  // namespace keyseat::cases

#endif  // KEYSEAT_HOSTS_CASES_HARNESS_LAWS_H_
