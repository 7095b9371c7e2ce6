// The flags and the help of each command.
#include "hosts/cli/command.h"
#include "hosts/cli/flag_values.h"

namespace keyseat::cli {
namespace {

constexpr uint64_t kMostThreads = 1024;

void AddDevice(Command& command, kst_device& device) {
  command.OneOf("--device", "NAME", "cpu (default) or cuda", device, {"cpu", "cuda"},
                {KST_DEVICE_CPU, KST_DEVICE_CUDA});
}

// The tools have only these of the common flags.
void AddBasicFlags(Command& command, Words& plugin_paths) {
  command.Heading("Common flags");
  const auto add = [](const std::string& path, Words& paths) { paths.push_back(path); };
  command.Value("--plugin-path", "PATH", "load a plugin, or a folder", plugin_paths, add)
      ->take_all();
  command.add_flag("--version")->description("print the version");
  command.add_flag("-h,--help")->description("print this help");
}

void AddNameList(Command& command, const char* flag, const char* help, ColumnNames& names) {
  command.Value(flag, "A,...", help, names, std::bind_front(AddNames, flag))->take_all();
}

void AddColumns(Command& command, Arguments& arguments) {
  AddNameList(command, "--columns", "only these columns, in this order", arguments.columns);
}

CLI::Option* AddOn(Command& command, Arguments& arguments) {
  return command
      .Value("--on", "A=B,...", "key columns, left=right; A alone is A=A", arguments.on, AddKeys)
      ->take_all();
}

void AddRowGroups(Command& command, Arguments& arguments) {
  command.Value("--row-groups", "N,A-B,...", "only these row groups, counted from 0",
                arguments.row_groups, AddRanges);
}

void AddWhere(Command& command, ParquetOptions& options) {
  command.Text("--where", "PREDICATE", "only such rows, as in 'price > 10'", options.where);
}

void AddTypeFlags(Command& command, ParquetOptions& options) {
  const Words units = {"s", "ms", "us", "ns"};
  command.OneOf("--strings", "LAYOUT", "read strings as view (default), offsets or dictionary",
                options.strings, {"view", "offsets", "dictionary"},
                {KST_STRINGS_VIEW, KST_STRINGS_OFFSETS, KST_STRINGS_DICTIONARY});
  command.OneOf("--int96-unit", "UNIT",
                "read INT96 as s, ms, us or ns (default: us from Spark, else ns)",
                options.int96_unit, units, units);
  command.Switch("--union-by-name", "fill a file's absent columns with nulls",
                 options.union_by_name);
}

// For each command that reads rows and writes them out.
void AddRowFlags(Command& command, Arguments& arguments) {
  command.Heading("Reading and writing rows");
  AddTypeFlags(command, arguments.parquet);
  command.Switch("--skip-checksums", "do not verify page checksums", arguments.skip_checksums);
  command.Whole("--limit", "at most N rows (default: 10 in a preview, all in CSV)",
                arguments.limit);
  command.Text("-o,--output", "FILE", "write CSV; - is standard output", arguments.output);
  command.Switch("--escape-formulas", "quote all text, and guard formulas on standard output too",
                 arguments.escape_formulas);
  command
      .Switch("--raw-text", "do not guard text that a spreadsheet would run", arguments.raw_text)
      ->excludes("--escape-formulas");
  command.Heading("Flags");
}

CLI::Option* AddCount(Command& command, Arguments& arguments) {
  return command.Switch("--count", "print only the number of rows", arguments.count)
      ->excludes("--columns", "--limit", "--output");
}

void DeclarePlugins(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "plugins",
      .summary = "list the plugins, or the kernels of some",
      .operands = "[NAME...]",
      .description = "Lists the plugins installed beside the library and those that --plugin-path\n"
                     "adds. Given names, it lists those plugins' files and kernels. The GPU\n"
                     "plugins are listed with --device cuda, which needs no GPU here.\n",
      .examples = "  keyseat plugins\n"
                  "  keyseat plugins cpu_join\n"
                  "  keyseat plugins --plugin-path ./mine.so --kernels\n"});
  command.Switch("--kernels", "list the kernels of every plugin", arguments.kernels);
}

void DeclareExplain(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "explain",
      .summary = "show which kernel would serve an operation, and why",
      .operands = "OPERATION INPUT...",
      .min_operands = 2,
      .description =
          "Lists an operation's kernels: the one that would serve these inputs, and why\n"
          "each other one lost. `keyseat plugins --kernels` names the operations.\n\n"
          "An INPUT is a signature in parentheses, where ? marks a nullable column, or a\n"
          "Parquet file. For an operation that compares two sides, such as join, one INPUT\n"
          "stands for both.\n\n"
          "For read_parquet, it shows where each column of the files would be decoded,\n"
          "and what --where would skip.\n",
      .examples =
          "  keyseat explain hash '(int64?, utf8)'\n"
          "  keyseat explain join '(int32)' '(int64?)' --plugin reference\n"
          "  keyseat explain equal '(float64?)' --option nulls_equal=1\n"
          "  keyseat explain hash orders.parquet --columns o_orderkey,o_clerk\n"
          "  keyseat explain join lineitem.parquet orders.parquet --on l_orderkey=o_orderkey\n"
          "  keyseat explain read_parquet orders.parquet --device cuda\n"});
  AddColumns(command, arguments);
  AddOn(command, arguments)->excludes("--columns");
  AddWhere(command, arguments.parquet);
  AddTypeFlags(command, arguments.parquet);
}

void DeclareScan(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "scan",
      .summary = "preview a Parquet file, or turn it into CSV",
      .operands = "FILE...",
      .min_operands = 1,
      .description =
          "Decodes Parquet files a batch at a time, and stops at the last row it needs.\n"
          "A FILE may be a folder or a glob.\n"
          "--where may name any column, and skips the files, row groups and pages that it\n"
          "rules out. --schema, --statistics and --count without it read only footers.\n",
      .examples = "  keyseat scan orders.parquet\n"
                  "  keyseat scan orders.parquet --schema\n"
                  "  keyseat scan orders.parquet --where 'o_totalprice > 400000' --count\n"
                  "  keyseat scan orders.parquet --columns o_orderkey,o_comment -o orders.csv\n"});
  AddColumns(command, arguments);
  AddWhere(command, arguments.parquet);
  AddRowGroups(command, arguments);
  AddRowFlags(command, arguments);
  AddCount(command, arguments);
  command.Switch("--schema", "print only the columns and their types", arguments.schema)
      ->excludes("--count", "--limit", "--output");
  command
      .Switch("--statistics", "list the row groups, with the bounds of one --columns",
              arguments.statistics)
      ->excludes("--count", "--schema");
}

void DeclareJoin(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "join",
      .summary = "join two Parquet files on equal keys",
      .operands = "LEFT RIGHT",
      .min_operands = 2,
      .max_operands = 2,
      .description =
          "Pairs the rows whose keys (--on) are equal. A null key matches nothing, unless\n"
          "--nulls-equal is given. LEFT and RIGHT may be folders or globs.\n\n"
          "The result has the left columns, then the right ones or `mark`, if the kind has\n"
          "them. A key with one name on both sides comes once, but twice in a full join.\n"
          "A name that is taken gets the suffix _right. --columns chooses among these.\n\n"
          "RIGHT is held in memory and LEFT is streamed, so put the smaller file on the\n"
          "right. --count decodes only the keys and the columns of --where.\n",
      .examples =
          "  keyseat join lineitem.parquet orders.parquet --on l_orderkey=o_orderkey\n"
          "  keyseat join a.parquet b.parquet --on id,day=date --count --profile\n"
          "  keyseat join a.parquet b.parquet --on id --columns id,name,name_right -o out.csv\n"});
  AddOn(command, arguments)->required();
  command.Text("--how", "KIND", "inner (default), left, right, full, semi, anti, not_in, mark",
               arguments.how);
  command.Text("--where", "PREDICATE", "keep only such pairs, as in 'left.v > right.v'",
               arguments.where);
  command.Switch("--nulls-equal", "let null keys match each other", arguments.nulls_equal);
  command.Switch("--unique", "promise distinct right keys; fail if they are not", arguments.unique);
  AddColumns(command, arguments);
  AddRowFlags(command, arguments);
  AddCount(command, arguments);
}

void DeclareGroup(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "group",
      .summary = "aggregate the rows of Parquet files by key",
      .operands = "FILE...",
      .min_operands = 1,
      .description =
          "Gives a row for each distinct key (--by), in no particular order: the key, then\n"
          "the aggregates (--agg). Nulls form one group. Without --by there is one row.\n"
          "A FILE may be a folder or a glob. Memory holds the groups, and not the rows.\n\n"
          "An aggregate is count(*), count(distinct X), or a function of an expression:\n"
          "count, sum, avg, min, max, any_value, var_samp, stddev_samp, or a plugin's own.\n"
          "One that has no NAME is named by its text.\n",
      .examples =
          "  keyseat group orders.parquet --by o_orderstatus --agg 'total=sum(o_totalprice)'\n"
          "  keyseat group lineitem/ --where 'l_tax = 0' --agg 'count(*), max(l_quantity)'\n"
          "  keyseat group orders.parquet --by o_clerk,o_orderdate -o distinct.csv\n"});
  AddNameList(command, "--by", "the key columns", arguments.by);
  command
      .Value("--agg", "[NAME=]F(X),...", "aggregates, as in 'total=sum(price * n)'",
             arguments.aggregates, AddAggregates)
      ->take_all();
  AddWhere(command, arguments.parquet);
  AddRowGroups(command, arguments);
  AddRowFlags(command, arguments);
  command.Switch("--count", "print only the number of groups", arguments.count)
      ->excludes("--agg", "--limit", "--output");
}

void DeclareHash(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(Usage{
      .name = "hash",
      .summary = "hash each row of a Parquet file",
      .operands = "FILE...",
      .min_operands = 1,
      .description =
          "Gives one hash for each row, in the file's order, over all columns or those of\n"
          "--columns. With keyseat1, equal values of one kind hash alike in any width.\n",
      .examples = "  keyseat hash orders.parquet --columns o_orderkey --with-keys\n"
                  "  keyseat hash orders.parquet --columns o_custkey,o_clerk -o hashes.csv\n"});
  AddColumns(command, arguments);
  AddWhere(command, arguments.parquet);
  AddRowGroups(command, arguments);
  command.Text("--algorithm", "NAME",
               "keyseat1 (default), spark_murmur3, spark_xxhash64, iceberg_murmur3",
               arguments.algorithm);
  command.Switch("--with-keys", "put the hashed columns before the hash", arguments.with_keys);
  AddRowFlags(command, arguments);
}

void DeclareConfig(std::list<Command>& commands, Arguments& arguments) {
  Command& command = commands.emplace_back(
      Usage{.name = "config",
            .summary = "print the compiler flags for a plugin or a host",
            .max_operands = 0,
            .description =
                "Prints the flags that build against this installation of Keyseat. They go after\n"
                "the source files. C++ needs -std=c++20 as well. Spaces in a flag are escaped,\n"
                "so if the installation's path has one, run the compiler through eval.\n",
            .examples = "  keyseat config --include-dir\n"
                        "  cc -shared -fPIC plugin.c -o mine.so $(keyseat config --plugin-flags)\n"
                        "  eval \"cc host.c $(keyseat config --host-flags)\"\n"});
  command.Switch("--plugin-flags", "to compile and link a plugin", arguments.plugin_flags);
  command.Switch("--host-flags", "to compile a host and link the library", arguments.host_flags)
      ->excludes("--plugin-flags");
  command.Switch("--highway-flags", "to use Highway as well", arguments.highway_flags);
  command.Switch("--include-dir", "the folder of the headers", arguments.include_dir)
      ->excludes("--plugin-flags", "--host-flags", "--highway-flags");
  command.Switch("--plugin-dir", "the folder whose plugins always load", arguments.plugin_dir)
      ->excludes("--plugin-flags", "--host-flags", "--highway-flags", "--include-dir");
}

void DeclareCheck(std::list<Command>& commands, CheckOptions& options) {
  Command& command = commands.emplace_back(Usage{
      .name = "check",
      .summary = "test a plugin's kernels against the reference",
      .operands = "PLUGIN",
      .min_operands = 1,
      .max_operands = 1,
      .description =
          R"(Tests each kernel of a plugin, given by its name or its path.
Its answers on generated inputs are compared with those of the plugin `reference`.
A new type is held to the laws of hashing and equality, and a new operation to its
descriptor or its plugin's own cases. Memory is refused and calls are cancelled.
A GPU's kernels run on the first GPU, and are unchecked if there is none.

The exit status is 0 if a kernel passed and none failed, 1 if not, and 2 if the command line is
wrong. A kernel that could not be exercised is listed as unchecked.
)",
      .examples = "  keyseat check build/mine.so\n"
                  "  keyseat check cpu_hash --filter 'hash_columns: hash (int64' --rounds 20\n",
      .is_tool = true});
  command.Text("--filter", "TEXT", "only where \"KERNEL: REQUEST\" contains TEXT", options.filter);
  command.Whole("--seed", "make other cases (default: 1)", options.seed);
  command.Whole("--rounds", "make N times as many cases (default: 1)", options.rounds, 1,
                1'000'000);
  command.Switch("--quick", "try every request, on fewer and shorter cases", options.quick);
  command.Switch("--full", "try all cases even on an emulated GPU", options.full)
      ->excludes("--quick");
  command.Real("--timeout", "SECONDS", "until a call is a hang (default: 10)", options.timeout, 0.1,
               86'400, "s");
  command.Switch("--strict", "fail if any kernel is unchecked", options.strict);
  command.Switch("--in-process", "use no child process, for a debugger", options.in_process);
  AddBasicFlags(command, options.plugin_paths);
}

void DeclareBench(std::list<Command>& commands, BenchOptions& options) {
  Command& command = commands.emplace_back(
      Usage{.name = "bench",
            .summary = "time a plugin's kernels, or compare two runs",
            .operands = "PLUGIN | --compare A B",
            .description =
                R"(Times each kernel of a plugin, given its name or path, by type, nulls and size.
--compare prints a Markdown table of two runs. A and B are each a result file or
a plugin; two plugins take turns on the same data.

The exit status is 1 if a kernel failed or B is slower past the threshold and its
noise, and 2 if the command line is wrong.
)",
            .examples = "  keyseat bench cpu_hash --filter 'utf8.*nulls:0%'\n"
                        "  keyseat bench --compare reference cpu_hash --svg hash.svg\n"
                        "  keyseat bench build/mine.so -o before.json\n"
                        "  keyseat bench --compare before.json build/mine.so --threshold 10\n",
            .is_tool = true});
  command.Value("--filter", "REGEX", "only the cases whose name it matches", options.filter,
                SetPattern);
  CLI::Option* list =
      command.Switch("--list", "list the cases and their kernels, and time nothing", options.list);
  CLI::Option* once =
      command.Switch("--once", "run each case once, and time nothing", options.once)
          ->excludes(list);
  command.Value("--sizes", "N,...", "rows in a case, as in 1k,1M (default: 2048,131072)",
                options.sizes, SetSizes);
  command.Whole("--repetitions", "times to measure each case (default: 5)", options.repetitions, 1,
                10'000);
  command.Real("--min-time", "SECONDS", "of each repetition (default: 0.01)", options.min_seconds,
               1e-9, 3600, "s");
  command.Text("-o,--json", "FILE", "save the results; - is standard output", options.json_path)
      ->excludes(list, once);
  command.Switch("--compare", "compare B with A", options.compare)->excludes(list, once);
  command
      .Real("--threshold", "PERCENT", "fail if B is slower by more (default: 5)",
            options.threshold_percent, 0, 1e12, "%")
      ->needs("--compare");
  command.Text("--svg", "FILE", "draw the comparison in FILE", options.svg_path)
      ->needs("--compare");
  command.Whole("--seed", "of the data (default: 1)", options.seed);
  command.Whole("--threads", "that a kernel may use (default: 1; 0: one a core)", options.threads,
                0, kMostThreads);
  AddDevice(command, options.device);
  command
      .Value("--option", "KEY=VALUE", "for the kernels that list it", options.kernel_options,
             AddOption)
      ->take_all();
  AddBasicFlags(command, options.plugin_paths);
}

}  // namespace

void AddCommonFlags(Command& command, Arguments& arguments) {
  command.Heading("Common flags");
  command.Whole("--threads", "threads to work on (default, or 0: one a core)",
                arguments.context.threads, 0, kMostThreads);
  command.Value("--memory-limit", "SIZE", "fail rather than hold more, as in 512M", arguments,
                SetMemoryLimit);
  AddDevice(command, arguments.context.device);
  command.Text("--plugin", "NAME", "use this plugin for each step that it can serve",
               arguments.choice.plugin);
  command
      .Value("--option", "KEY=VALUE", "for the command's kernel", arguments.choice.options,
             AddOption)
      ->take_all();
  command.Switch("--profile", "print each kernel's time to standard error", arguments.profile);
  AddBasicFlags(command, arguments.plugin_paths);
}

std::list<Command> DeclareCommands(Arguments& arguments) {
  std::list<Command> commands;
  for (const auto declare : {DeclarePlugins, DeclareExplain, DeclareScan, DeclareJoin, DeclareGroup,
                             DeclareHash, DeclareConfig}) {
    declare(commands, arguments);
    AddCommonFlags(commands.back(), arguments);
  }
  DeclareCheck(commands, arguments.check);
  DeclareBench(commands, arguments.bench);
  return commands;
}

}  // namespace keyseat::cli
