// Scans, read whole, batch by batch, or as a lazy Arrow stream.
#include <cerrno>
#include <utility>

#include "hosts/python/extension/bindings.h"
#include "hosts/python/extension/capsule.h"

namespace keyseat::python {
namespace {

int ErrnoOf(kst_code code) {
  switch (code) {
    case KST_OK:
      return 0;
    case KST_INVALID:
    case KST_CORRUPT:
      return EINVAL;
    case KST_UNSUPPORTED:
      return ENOSYS;
    case KST_OUT_OF_MEMORY:
      return ENOMEM;
    case KST_CANCELLED:
      return ECANCELED;
    default:
      return EIO;
  }
}

// A Python exception cannot cross an Arrow stream. Ctrl-C is signalled anew, so that it surfaces
// when the stream's consumer returns to Python.
[[noreturn]] void CancelStream(const nb::python_error& error) {
  const nb::gil_scoped_acquire acquired;
  const std::string message = error.what();
  if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  throw Error(KST_CANCELLED, "cancelled by a signal handler: " + message);
}

// One run of a scan, for one thread at a time. It touches no Python object, so that thread need not
// hold the GIL.
class ScanCursor {
 public:
  // open(context) gives the scan. Each cursor gets the whole memory limit, so it does not share
  // `given.device_limit`.
  template <class Open>
  ScanCursor(const Settings& given, const Open& open, std::shared_ptr<const std::string> bytes = {})
      : bytes_(std::move(bytes)),
        call_({given.threads, given.device, given.choice, given.memory_limit, given.profile}),
        scan_(call_.Run(open)) {}

  Scan& scan() { return scan_; }

  std::optional<Table> Next(bool on_host) {
    return call_.Run([&](ContextRef context) {
      std::optional<Table> table = scan_.Next(context);
      if (!on_host || !table.has_value()) return table;
      if (table->device() != KST_DEVICE_CPU) table = Download(SharedRegistry(), context, *table);
      return table;
    });
  }
  // Returns sink(context, scan), which takes the rows that are left.
  auto Drain(const auto& sink) {
    return call_.Run([&](ContextRef context) { return sink(context, scan_); });
  }
  Table Read() {
    return Drain([](ContextRef context, Scan& scan) { return scan.Read(context); });
  }
  uint64_t Count() {
    return Drain([](ContextRef context, Scan& scan) { return scan.Count(context); });
  }

 private:
  std::shared_ptr<const std::string> bytes_;  // of a Parquet file in memory
  Call call_;
  Scan scan_;
};

// The private data of an ArrowArrayStream that decodes each batch when it is asked for.
class LazyStream {
 public:
  LazyStream(std::shared_ptr<const kst_type> signature, ScanCursor cursor)
      : signature_(std::move(signature)), cursor_(std::move(cursor)) {}

  static int GetSchema(ArrowArrayStream* stream, ArrowSchema* out) noexcept {
    LazyStream& self = Of(stream);
    return ErrnoOf(Guard(&self.error_, [&] { ExportType(*self.signature_, out); }));
  }
  // A failure is final, because continuing could skip rows.
  static int GetNext(ArrowArrayStream* stream, ArrowArray* out) noexcept {
    // Some consumers hold the GIL, which a worker may need to free a batch that came from Python.
    std::optional<nb::gil_scoped_release> released;
    if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) released.emplace();
    LazyStream& self = Of(stream);
    if (self.error_.code == KST_OK) Guard(&self.error_, [&] { self.Next(out); });
    return ErrnoOf(self.error_.code);
  }
  static const char* GetLastError(ArrowArrayStream* stream) noexcept {
    return Of(stream).error_.message;
  }
  static void Release(ArrowArrayStream* stream) noexcept {
    delete &Of(stream);
    stream->release = nullptr;
  }

 private:
  static LazyStream& Of(ArrowArrayStream* stream) {
    return *static_cast<LazyStream*>(stream->private_data);
  }

  void Next(ArrowArray* out) {
    out->release = nullptr;
    while (out->release == nullptr) {
      if (!decoded_.has_value() && !DecodeMore()) return;
      ArrowArrayStream* batches = decoded_->get();
      if (batches->get_next(batches, out) != 0) {
        throw Error(KST_OUT_OF_MEMORY, batches->get_last_error(batches));
      }
      if (out->release == nullptr) decoded_.reset();
    }
  }

  bool DecodeMore() {
    try {
      const std::optional<Table> table = cursor_.Next(/*on_host=*/true);
      if (table.has_value()) table->Export(decoded_.emplace().get());
      return table.has_value();
    } catch (const nb::python_error& error) {
      CancelStream(error);
    }
  }

  std::shared_ptr<const kst_type> signature_;
  ScanCursor cursor_;
  std::optional<Owned<ArrowArrayStream>> decoded_;  // the batches of the cursor's last table
  kst_error error_ = {};
};

// It takes the cursor's scan. `signature` is that scan's own, apart from its metadata.
nb::capsule ExportLazily(ScanCursor& cursor, const Signature& signature) {
  return ExportCapsule<ArrowArrayStream>([&](ArrowArrayStream* out) {
    *out = {LazyStream::GetSchema, LazyStream::GetNext, LazyStream::GetLastError,
            LazyStream::Release, new LazyStream(signature.type, std::move(cursor))};
  });
}

// A stream with no batch. get_schema(ArrowSchema*) fills in its schema, and is borrowed.
template <class GetSchema>
ArrowArrayStream EmptyStream(GetSchema& get_schema) {
  return {[](ArrowArrayStream* self, ArrowSchema* out) {
            return (*static_cast<GetSchema*>(self->private_data))(out);
          },
          [](ArrowArrayStream* /*self*/, ArrowArray* out) {
            out->release = nullptr;
            return 0;
          },
          nullptr, [](ArrowArrayStream* self) { self->release = nullptr; }, &get_schema};
}

Table NoRowsOfCursor(ScanCursor& cursor) {
  auto get_schema = [&](ArrowSchema* out) {
    return ErrnoOf(kst_type_to_arrow(&cursor.scan().signature(), out, nullptr));
  };
  ArrowArrayStream empty = EmptyStream(get_schema);
  return Call(Settings()).Run([&](ContextRef context) { return Table::Import(context, &empty); });
}

// The columns that a scan of the capsule's stream would have. The stream stays unread.
Table NoRowsOfStream(nb::handle capsule, uint32_t flags) {
  auto& stream = Borrow<ArrowArrayStream>(capsule);
  auto get_schema = [&](ArrowSchema* out) {
    return stream.get_schema == nullptr ? EINVAL : stream.get_schema(&stream, out);
  };
  ArrowArrayStream empty = EmptyStream(get_schema);
  return Call(Settings()).Run([&](ContextRef context) {
    return Scan(SharedRegistry(), context, &empty, flags).Read(context);
  });
}

ScanCursor ScanFiles(const ParquetReader& reader, const Settings& settings) {
  const auto open = [&](ContextRef context) { return Scan(*reader.file, context, reader.options); };
  return WithoutGil([&] { return ScanCursor(settings, open, reader.bytes); });
}

ScanCursor ScanTable(const Table& table, const Settings& settings) {
  return {settings, [&](ContextRef context) { return Scan(SharedRegistry(), context, table); }};
}

ScanCursor ScanStream(nb::handle capsule, uint32_t flags, const Settings& settings) {
  Owned<ArrowArrayStream> stream(capsule);
  return {settings,
          [&](ContextRef context) { return Scan(SharedRegistry(), context, stream.get(), flags); }};
}

}  // namespace

void BindScan(nb::module_& module) {
  module.def("scan_files", &ScanFiles);
  module.def("scan_table", &ScanTable);
  module.def("scan_stream", &ScanStream);
  module.def("no_rows_of_stream", &NoRowsOfStream, "stream"_a.none(), "flags"_a);

  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<ScanCursor>(module, "ScanCursor")
      .def("filter",
           [](ScanCursor& self, const std::string& condition, const Settings& settings) {
             self.scan().Filter(Expr::Parse(condition), settings.choice);
           })
      .def("project",
           [](ScanCursor& self, const Names& names, const std::vector<std::string>& texts,
              const Settings& settings) {
             self.scan().Project(names, ParseColumns(names, texts), settings.choice);
           })
      .def(
          "join",
          [](ScanCursor& self, JoinCondition join, const Table& right, const Settings& settings) {
            join.options.choice = settings.choice;
            self.scan().Join(right, join.on, join.options);
          },
          without_gil)
      .def("no_rows", &NoRowsOfCursor)
      .def("explain", [](ScanCursor& self) { return Text(self.scan().Explain()); })
      .def("next", &ScanCursor::Next, "on_host"_a = false, without_gil)
      .def("read", &ScanCursor::Read, without_gil)
      .def("count", &ScanCursor::Count, without_gil)
      .def(
          "group_by",
          [](ScanCursor& self, const Grouping& grouping, const Settings& settings) {
            return self.Drain([&](ContextRef context, Scan& scan) {
              return GroupBy(context, scan, grouping.by, *grouping.aggregates,
                             grouping.Options(settings.choice));
            });
          },
          without_gil)
      .def(
          "distinct",
          [](ScanCursor& self, const Names& on, const Settings& settings) {
            return self.Drain([&](ContextRef context, Scan& scan) {
              return Distinct(context, scan, on, settings.choice);
            });
          },
          without_gil)
      .def(
          "top_k",
          [](ScanCursor& self, const Names& by, uint64_t k, const SortOrder& order,
             const Settings& settings) {
            return self.Drain([&](ContextRef context, Scan& scan) {
              return TopK(context, scan, by, k, order, settings.choice);
            });
          },
          without_gil)
      .def("export_stream", &ExportLazily);
}

}  // namespace keyseat::python
