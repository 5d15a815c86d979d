// Compiles wait/ as one unit, since most of a file's compile time goes on its headers.
#include "wait/wait.cc"

#include "wait/barging.cc"
#include "wait/deadlock.cc"
#include "wait/notifier.cc"
#include "wait/wait_list.cc"
