// Kernel memory is free again once its process has ended. leaks/ tries many more kinds, and to the end.
#include "../harness/leaks.h"
#include "../harness/processes.h"

CHECK(pipes_give_memory_back) { fill_memory(full_pipe); }
