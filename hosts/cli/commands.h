// The commands. Each is in the file of its name.
#ifndef KEYSEAT_HOSTS_CLI_COMMANDS_H_
#define KEYSEAT_HOSTS_CLI_COMMANDS_H_

#include "hosts/cli/arguments.h"

namespace keyseat::cli {

void RunPlugins(const Arguments& arguments);
void RunExplain(const Arguments& arguments);
void RunScan(const Arguments& arguments);
void RunJoin(const Arguments& arguments);
void RunGroup(const Arguments& arguments);
void RunHash(const Arguments& arguments);
void RunConfig(const Arguments& arguments);

// Replaces this process with the command's own program, or throws.
[[noreturn]] void RunTool(const Arguments& arguments);

}  // namespace keyseat::cli

#endif  // KEYSEAT_HOSTS_CLI_COMMANDS_H_
