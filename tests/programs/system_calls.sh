# system_calls.sh PING_PONG
source "$(dirname "$0")/common.sh"

# expect_each_round MODE CALLS
expect_each_round() {
  # LeakSanitizer cannot run under a tracer. Some clocks can only be read through the kernel.
  ASAN_OPTIONS=detect_leaks=0 strace -o "$scratch/trace" -e 'trace=!clock_gettime' "$program" "$1"
  sed -n '/^getppid/,/^getppid/p' "$scratch/trace" | grep -v '^getppid' |
    sed -E -e 's/^setitimer\(ITIMER_REAL.*it_value=\{tv_sec=0, tv_usec=0\}.*/disarm/' \
      -e 's/^setitimer\(ITIMER_REAL.*it_value=\{tv_sec=3600, tv_usec=0\}.*/arm/' -e 's/\(.*//' |
    xargs -n "$(wc -w <<<"$2")" | uniq -c >"$scratch/rounds"
  expect "^ *1000 $2$" "$scratch/rounds"
}

program=$1
expect_each_round off 'write epoll_wait read'
expect_each_round itimer 'write disarm epoll_wait arm read'
expect_each_round thread_timer 'write epoll_wait read'
