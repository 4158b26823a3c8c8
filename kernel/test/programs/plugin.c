// A library for `dlopen`.
static _Thread_local long counter = 40;

long count(void) { return ++counter; }
