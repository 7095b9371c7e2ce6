// The parts of keyseat._native, one for each source file, and the types that they share.
#ifndef KEYSEAT_HOSTS_PYTHON_EXTENSION_BINDINGS_H_
#define KEYSEAT_HOSTS_PYTHON_EXTENSION_BINDINGS_H_

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hosts/python/extension/call.h"
#include "keyseat/keyseat.hpp"

namespace keyseat::python {

using nb::literals::operator""_a;
using Names = std::vector<std::string>;

// Escapes invalid UTF-8, which text from files and plugins may contain.
nb::str Text(std::string_view text);

inline std::string BytesOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// A signature, which keeps its table or its parsed type alive.
struct Signature {
  explicit Signature(Type parsed) : type(parsed.release(), kst_type_free) {}
  explicit Signature(const std::string& text) : Signature(Type::Parse(text)) {}
  explicit Signature(const std::shared_ptr<Table>& table) : type(table, &table->signature()) {}

  std::shared_ptr<const kst_type> type;
};

// Pins an object's memory through the buffer protocol, which unlike DLPack has strides in bytes.
class BorrowedBuffer {
 public:
  BorrowedBuffer(nb::handle object, int flags) {
    if (PyObject_GetBuffer(object.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  BorrowedBuffer(const BorrowedBuffer&) = delete;
  BorrowedBuffer& operator=(const BorrowedBuffer&) = delete;
  ~BorrowedBuffer() { PyBuffer_Release(&view_); }

  const Py_buffer* operator->() const { return &view_; }

 private:
  Py_buffer view_ = {};
};

// Open files, and the columns and rows to read from them.
struct ParquetReader {
  // Of a file in memory. It is a copy, because a scan may end without the GIL.
  std::shared_ptr<const std::string> bytes;
  std::shared_ptr<const ParquetFile> file;
  ParquetOptions options;
};

struct JoinCondition {
  JoinKeys on;
  JoinOptions options;
};

struct Grouping {
  GroupOptions Options(const KernelChoice& choice) const {
    return {partial, merges ? merges->type.get() : nullptr, choice};
  }

  Names by;
  std::shared_ptr<const Aggregates> aggregates;
  bool partial;
  std::optional<Signature> merges;
};

// A projection's expressions. An error names the column.
std::vector<Expr> ParseColumns(const Names& names, const std::vector<std::string>& texts);

void BindInputs(nb::module_& module);
void BindOperations(nb::module_& module);
void BindParquet(nb::module_& module);
void BindPreview(nb::module_& module);
void BindScan(nb::module_& module);
void BindSparse(nb::module_& module);

}  // namespace keyseat::python

#endif  // KEYSEAT_HOSTS_PYTHON_EXTENSION_BINDINGS_H_
