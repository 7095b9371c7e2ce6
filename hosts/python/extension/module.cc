// keyseat._native. keyseat/_native.pyi lists what it defines.
#include <utility>

#include "hosts/python/extension/bindings.h"
#include "hosts/python/extension/capsule.h"

namespace keyseat::python {

nb::str Text(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

namespace {

bool HasOrderedDictionary(const kst_type& type) {
  return (type.flags & KST_DICTIONARY_ORDERED) != 0 ||
         std::ranges::any_of(Children(type),
                             [](auto* child) { return HasOrderedDictionary(*child); });
}

void TranslateError(const std::exception_ptr& thrown, void* error_class) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    auto* type = static_cast<PyObject*>(error_class);
    PyErr_SetObject(type, nb::make_tuple(Text(error.what()), kst_code_name(error.code())).ptr());
  }
}

void BindSettings(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def("format", [](const Profile& profile) { return Text(profile.Format()); })
      .def("entries", [](const Profile& profile) {
        nb::list entries;
        for (const kst_profile_entry& entry : profile.Entries()) {
          entries.append(nb::make_tuple(Text(entry.operation), Text(entry.kernel),
                                        Text(entry.plugin), entry.calls, entry.rows, entry.total_ns,
                                        entry.min_ns, entry.max_ns));
        }
        return entries;
      });

  nb::class_<Settings>(module, "Settings")
      .def(
          "__init__",
          [](Settings* self, uint32_t threads, kst_device device,
             const std::optional<std::string>& plugin, std::optional<uint64_t> memory_limit,
             std::shared_ptr<Profile> profile, const std::optional<std::string>& extensions) {
            KernelChoice choice = {plugin.value_or("")};
            if (extensions) choice.options.emplace_back("extensions", *extensions);
            new (self)
                Settings{threads, device, std::move(choice), memory_limit, std::move(profile)};
          },
          "threads"_a, "device"_a, "plugin"_a.none(), "memory_limit"_a.none(), "profile"_a.none(),
          "extensions"_a.none())
      .def_ro("device", &Settings::device);
}

// A capsule of the table, or of the arrays of its first column.
template <class Stream>
nb::capsule ExportStream(const Table& table, bool as_column) {
  return ExportCapsule<Stream>(
      [&](Stream* out) { return as_column ? table.ExportColumn(0, out) : table.Export(out); });
}

void BindTables(nb::module_& module) {
  nb::class_<Signature>(module, "Signature")
      .def(nb::init<const std::string&>())
      .def("columns",
           [](const Signature& signature) {
             nb::list columns;
             for (const kst_type* column : Children(*signature.type)) {
               columns.append(nb::make_tuple(Text(column->name), Text(FormatType(*column))));
             }
             return columns;
           })
      .def("text", [](const Signature& signature) { return Text(FormatType(*signature.type)); })
      .def("names",
           [](const Signature& signature) {
             nb::list names;
             for (const kst_type* column : Children(*signature.type))
               names.append(Text(column->name));
             return names;
           })
      .def("ordered_columns",
           [](const Signature& signature) {
             nb::list names;
             for (const kst_type* column : Children(*signature.type)) {
               if (HasOrderedDictionary(*column)) names.append(Text(column->name));
             }
             return names;
           })
      .def("metadata",
           [](const Signature& signature) {
             return nb::bytes(signature.type->metadata, signature.type->metadata_size);
           })
      .def_static("from_capsule",
                  [](nb::handle capsule) {
                    return Signature(Type::FromArrow(Borrow<ArrowSchema>(capsule)));
                  })
      .def("export_schema", [](const Signature& signature) {
        return ExportCapsule<ArrowSchema>([&](auto* out) { ExportType(*signature.type, out); });
      });

  nb::class_<Table>(module, "Table")
      .def("device", &Table::device)
      .def("row_count", &Table::row_count)
      .def("column_count", [](const Table& table) { return table.signature().n_children; })
      .def("signature", [](const std::shared_ptr<Table>& table) { return Signature(table); })
      .def("select", &Table::Select)
      .def("export_stream", &ExportStream<ArrowArrayStream>, "as_column"_a = false)
      .def("export_device_stream", &ExportStream<ArrowDeviceArrayStream>);
}

nb::list ListPlugins() {
  nb::list plugins;
  for (const LoadedPlugin& plugin : SharedRegistry().Plugins()) {
    nb::list kernels;
    for (const kst_kernel_descriptor* kernel : plugin.kernels()) {
      kernels.append(
          nb::make_tuple(Text(kernel->operation), Text(kernel->name), Text(kernel->pattern)));
    }
    const char* version = plugin.descriptor->version;
    plugins.append(nb::make_tuple(Text(plugin.descriptor->name),
                                  Text(version == nullptr ? "" : version),
                                  nb::bytes(plugin.path.data(), plugin.path.size()), kernels));
  }
  return plugins;
}

nb::str Explain(const std::string& operation, const std::vector<Signature>& signatures,
                const Settings& settings) {
  KernelRequest request = {operation, {}, settings.choice, settings.device};
  for (const Signature& signature : signatures) request.signatures.push_back(signature.type.get());
  return Text(WithoutGil([&] { return SharedRegistry().Explain(request); }));
}

void BindRegistry(nb::module_& module) {
  module.def("version", &kst_version);
  module.def("limit_pool", &LimitPool);
  module.def("plugins", &ListPlugins);
  module.def(
      "load_gpu_plugins", [] { LoadGpuPlugins(SharedRegistry()); },
      nb::call_guard<nb::gil_scoped_release>());
  module.def("explain", &Explain);
  using Descriptor = kst_operation_descriptor;
  nb::class_<Descriptor>(module, "Operation")
      .def_prop_ro(
          "compares",
          [](const Descriptor& self) { return (self.flags & KST_OPERATION_COMPARES) != 0; })
      .def_prop_ro("chooses_rows",
                   [](const Descriptor& self) { return self.result == KST_RESULT_ROWS; })
      .def_prop_ro("options", [](const Descriptor& self) {
        nb::dict kinds;
        for (const auto& option : std::span(self.options, self.n_options))
          kinds[Text(option.key)] = nb::make_tuple(option.kind, option.required != 0);
        return kinds;
      });
  module.def(
      "find_operation",
      [](const std::string& name) { return SharedRegistry().FindOperation(name); },
      nb::rv_policy::reference);
  module.def("load_plugin", [](const nb::bytes& path) {
    WithoutGil([name = BytesOf(path)] { SharedRegistry().Load(name); });
  });
}

void BindAll(nb::module_& module) {
  // A result that a daemon thread or a consumer still holds at exit is no leak.
  nb::set_leak_warnings(false);
  nb::object error_class = nb::module_::import_("keyseat._error").attr("Error");
  nb::register_exception_translator(TranslateError, error_class.release().ptr());
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  InitializeProcess(nb::cast<uint64_t>(main_thread.attr("ident")));

  BindSettings(module);
  BindTables(module);
  BindInputs(module);
  BindOperations(module);
  BindParquet(module);
  BindPreview(module);
  BindRegistry(module);
  BindScan(module);
  BindSparse(module);
}

}  // namespace
}  // namespace keyseat::python

NB_MODULE(_native, module) { keyseat::python::BindAll(module); }
