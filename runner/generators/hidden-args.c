/*
 * For a tool that takes a secret only as an argument, where every user of the machine could read it.
 * Preloaded, this replaces each argument that names a variable UNIKILN_HIDDEN_* with that variable's value. Only the
 * pointer changes, so the process list keeps showing the name.
 */

/* What follows `prefix` in `text`, or null if it starts otherwise. */
static char *after(const char *prefix, char *text) {
    while (*prefix)
        if (*prefix++ != *text++) return 0;
    return text;
}

/* glibc calls a constructor with the arrays that main is about to get. */
__attribute__((constructor)) static void reveal(int argc, char **argv, char **envp) {
    for (int index = 1; index < argc; index++) {
        const char *name = argv[index];
        if (!after("UNIKILN_HIDDEN_", argv[index])) continue;
        for (char **variable = envp; *variable; variable++) {
            char *rest = after(name, *variable);
            if (rest && *rest == '=') argv[index] = rest + 1;
        }
    }
}
