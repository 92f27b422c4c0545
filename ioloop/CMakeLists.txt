ioloop_add_library(ioloop ioloop
  src/core/bucket_lists.cpp
  src/core/callback_queue.cpp
  src/core/callbacks.cpp
  src/core/free_slots.cpp
  src/core/handlers.cpp
  src/core/memory_trimmer.cpp
  src/core/pages.cpp
  src/core/poller.cpp
  src/core/spin_lock.cpp
  src/core/timer_wheel.cpp
  src/core/timers.cpp
  src/core/waker.cpp
  src/error.cpp
  src/exception_hook.cpp
  src/io_loop.cpp
  src/manual_clock.cpp
  src/periodic_callback.cpp
  src/process/child.cpp
  src/process/fork_processes.cpp
  src/process/lifeline.cpp
  src/process/spawn.cpp
  src/process/subprocess.cpp
  src/reactor.cpp
  src/signals/claims.cpp
  src/signals/defaults.cpp
  src/signals/signal_set.cpp
  src/signals/signals.cpp
  src/tasks/jobs.cpp
  src/tasks/locks.cpp
  src/tasks/queue.cpp
  src/tasks/sleep.cpp
  src/tasks/sync_run.cpp
  src/tasks/task_group.cpp
  src/tasks/wait.cpp
  src/tasks/wait_list.cpp
  src/tasks/wait_ready.cpp
  src/tick_schedule.cpp
  src/watcher.cpp)

target_link_libraries(ioloop PUBLIC ioloop::diagnostics ioloop_asio)
# Asio 1.22 does not see that Clang has coroutines with libstdc++.
target_compile_definitions(ioloop PUBLIC ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
# Nor does it see aligned_alloc in a file that includes it first, and files must agree on that.
target_compile_definitions(ioloop PUBLIC ASIO_HAS_STD_ALIGNED_ALLOC=1)
# GCC would join two words that it has just stored into one load, which has to wait for the stores.
target_compile_options(ioloop PRIVATE -fno-tree-slp-vectorize)
# As one file, so that Asio's headers are read once.
set_target_properties(ioloop PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
