// Calls `work` from a frame of its own, and returns the line of that call.
extern "C" int plugin_call(void (*work)(void*), void* argument) {
  work(argument);
  return __LINE__ - 1;
}
