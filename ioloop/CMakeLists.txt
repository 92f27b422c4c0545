ioloop_add_library(ioloop ioloop
  src/bucket_lists.cpp
  src/callback_queue.cpp
  src/callbacks.cpp
  src/handlers.cpp
  src/io_loop.cpp
  src/periodic_callback.cpp
  src/poller.cpp
  src/reactor.cpp
  src/spin_lock.cpp
  src/tick_schedule.cpp
  src/timer_wheel.cpp
  src/timers.cpp
  src/waker.cpp)
target_link_libraries(ioloop PUBLIC ioloop::diagnostics)
