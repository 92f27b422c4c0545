# watch_programs.sh IOLOOP_WATCH SUBJECT [PROGRAM_WITH_A_DETECTOR]
source "$(dirname "$0")/watch_common.sh"
subject=$2

guilty="guilty line: watch_subject.cpp:$(grep -n '// guilty$' "$here/watch_subject.cpp" | cut -d: -f1)$"

# On a starved machine a signal comes late, and the report rightly blames no line. So a program gets
# another go if it has not shown the pattern; but never if it has failed.
# shows PATTERN ARGUMENT...
shows() {
  rm -f file
  timeout -s KILL 60 "$watch" "${@:2}" 2>log || { cat log; echo "failed: $*"; exit 1; }
  grep -qsE -- "$1" log file
}

eventually shows "$guilty" -- "$subject" asio
expect '^\[warning\] [a-z_]+\[[0-9]+\]: IOLoop blocked for' log
expect "in the program's work since its last epoll wait" log
expect 'IOLoop resumed after' log
lacks 'ioloop-watch:|callbacks? ran' log

eventually shows "$guilty" -- sh -c '/bin/true; "$0" asio; /bin/true' "$subject"
lacks 'ioloop-watch:' log

"$watch" -- "$subject" waits
"$watch" -- "$subject" sleeps-in-a-handler
"$watch" -- "$subject" waits-for-a-signal
"$watch" -- "$subject" cancels
"$watch" -- "$subject" asks-for-its-stack-in-a-child

eventually shows "$guilty" -- "$subject" has-no-libraries
eventually shows "$guilty" -- "$subject" lacks-restart-syscall

if LD_PRELOAD=libtsan.so.2 cat /proc/self/maps 2>/dev/null | grep libtsan >/dev/null; then
  "$watch" -- sh -c 'LD_PRELOAD=$LD_PRELOAD:libtsan.so.2 exec "$0" stalls-in-a-wrapper' "$subject" 2>log
  expect 'runs unwatched: ThreadSanitizer' log
fi

timeout -s KILL 100 "$watch" --threshold 10s -- "$subject" stops-the-world

# Lazy binding alone would overflow these fibres.
LD_BIND_NOW=1 eventually shows "$guilty" -- "$subject" runs-small-fibres
LD_BIND_NOW=1 eventually shows "$guilty" -- "$subject" has-alternate-stacks
LD_BIND_NOW=1 eventually shows "$guilty" --threshold 1ms -- "$subject" leaves-handlers

eventually shows 'guilty line: watch_subject_signals.cpp' -- "$subject" stalls-in-a-wrapper

# One thread's stall is printed, and the others' are its repeats.
shows_repeats() { shows "$guilty" -- "$subject" threads && grep -q 'IOLoop stalled' log; }
eventually shows_repeats
same "$(grep -cE "$guilty" log)" 1
expect '/[0-9]+\]: IOLoop blocked' log

# The sites are the sleep, and at worst a few where a thread was starved.
eventually shows "$guilty" -- "$subject" moves-on
same "$(grep -cE "$guilty" log)" 1
"$watch" -- "$subject" closes-its-epoll 2>log
lacks compute log

# The child that stalls calls _exit at once; the one that never polls is not watched.
eventually shows "$guilty" --folded stacks -- "$subject" forks
lacks compute log
folded_at_least 100 'forks.*stall' stacks

"$watch" --log daemon.log -- "$subject" daemonises
eventually grep -q 'IOLoop resumed' daemon.log

eventually shows "$guilty" -- "$subject" replaces-descriptors-late
eventually shows "$guilty" --log file -- "$subject" replaces-descriptors-early
"$watch" -- "$subject" replaces-descriptors-early
[[ ! -s data ]]

# A child's own standard error gets no reports, and a pipe ends when the program closes it.
"$watch" -- sh -c '"$0" asio 2>&1 | cat >captured; "$0" asio 2>>captured' "$subject" 2>log
same "$(<captured)" ''
mkfifo errors
"$watch" -- "$subject" closes-standard-error 2>errors &
timeout 60 cat errors
kill $!
wait $! || true

eventually shows '#[0-9]+ .*compute' -- "$subject" takes-all-signals
eventually shows "$guilty" --log file -- "$subject" changes-user
same "$(<log)" ''

"$watch" --folded stacks --log killed.log -- "$subject" hangs &
eventually folded_at_least 200 hangs stacks
kill -KILL $!
wait $! 2>/dev/null || true
folded_at_least 200 hangs stacks

# The signal comes late, to a process that was stopped. The rest of the sleep is the sleep's fault.
"$watch" --threshold 400ms --folded stacks --log stopped.log -- "$subject" hangs &
is_asleep() { [[ $(cat /proc/$!/wchan) == *nanosleep* || -s stopped.log ]]; }
eventually is_asleep
kill -STOP $!
sleep 0.8
kill -CONT $!
eventually folded_at_least 100 hangs stacks
kill -KILL $!
wait $! 2>/dev/null || true

# Standard error is a full pipe that nobody reads.
mkfifo stuck
exec 3<>stuck
dd if=/dev/zero of=stuck oflag=nonblock bs=4096 count=1024 2>/dev/null || true
timeout -s KILL 60 "$watch" -- "$subject" asio 2>stuck
timeout -s KILL 60 "$watch" -- "$subject" threads 2>stuck
exec 3<&-

if (($# > 2)); then
  "$watch" -- "$3" >out 2>log
  expect "is left to the program's own stall detector" log
  expect '^\[warning\] IOLoop blocked for' log
  lacks '\]: IOLoop' log
fi
