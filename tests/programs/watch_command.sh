# watch_command.sh IOLOOP_WATCH SUBJECT STATIC_PROGRAM
source "$(dirname "$0")/watch_common.sh"
subject=$2

for typed in 50ms 0.05s '50 ms' 50000us '0.05 seconds'; do
  same "$("$watch" --threshold "$typed" -- printenv IOLOOP_WATCH 2>log | cut -d' ' -f1)" 50000000
done
"$watch" --threshold 50 ms -- true 2>log
fails '50 needs a unit, as in 50ms' "$watch" --threshold 50 -- touch ran
fails 'not a duration' "$watch" --threshold soon -- touch ran
fails 'at least 1ms' "$watch" --threshold 0s -- touch ran
fails 'no option --bogus' "$watch" --bogus -- touch ran
fails 'name a command' "$watch" --json --
fails 'cannot write to no/log: No such file' "$watch" --log no/log -- touch ran
fails 'cannot write to \.: Is a directory' "$watch" --folded . -- touch ran
[[ ! -e ran ]]
same "$(status "$watch" -- no-such-program 2>log)" 127
same "$(status "$watch" -- ./log 2>log)" 126

# Arguments, input, output, status and process id are the command's.
same "$("$watch" printf '%s|' --json '[a,b]' '' -- 'a b' 2>log)" '--json|[a,b]||--|a b|'
same "$(echo hello | "$watch" -- cat 2>log)" hello
same "$(status "$watch" -- sh -c 'exit 7' 2>log)" 7
"$watch" -- sh -c 'echo $$' >pid 2>log &
wait $!
same "$(<pid)" $!
signals=(grep -E '^(Sig(Blk|Ign|Cgt|Pnd)|ShdPnd)' /proc/self/status)
awkward=(env --block-signal=CHLD --ignore-signal=HUP)
same "$("${awkward[@]}" "$watch" -- "${signals[@]}" 2>log)" "$("${awkward[@]}" "${signals[@]}")"
same "$("$watch" -- ls /proc/self/fd 2>log)" "$(ls /proc/self/fd)"
LD_PRELOAD=libm.so.6 "$watch" -- cat /proc/self/maps >maps 2>log
expect 'libm\.so' maps
expect 'libioloop-watch\.so' maps
lacks 'libspdlog|libfmt|libstdc|libgcc' maps

for signal in INT:130 TERM:143; do
  : >out
  env --default-signal=INT "$watch" -- "$subject" serves >>out 2>log &
  eventually grep -q ready out
  kill -"${signal%:*}" $!
  wait $! && exit 1 || same $? "${signal#*:}"
done

# One message, however many processes there were, and however the command ends.
"$watch" -- sh -c '/bin/true; /bin/true; /bin/true' 2>log
eventually test -s log
same "$(wc -l <log)" 1
expect '^ioloop-watch: sh .* epoll_wait' log
same "$(status "$watch" -- sh -c 'kill -KILL $$' 2>killed)" 137
eventually grep -q '^ioloop-watch: sh .* epoll_wait' killed
"$watch" -- "$subject" leaves-a-zombie 2>zombie
eventually test -s zombie
expect 'ended without a call' zombie

same "$(status "$watch" -- "$3" 2>log)" 3
same "$(<log)" "ioloop-watch: $3 runs unwatched: it is statically linked"
printf '#!%s\n' "$3" >script
chmod +x script
fails 'script runs unwatched: it is statically linked' "$watch" -- ./script
cp /bin/true foreign
printf '\xff\x7f' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
fails 'runs unwatched: it is not an x86-64 program' "$watch" -- ./foreign

# It takes a second group to make a setgid program, and a system that honours it.
cp /usr/bin/id privileged
for group in $(id -G) 65534; do
  if [[ $group != "$(id -g)" ]] && chgrp "$group" privileged 2>/dev/null; then
    chmod u=rwx,g=xs,o= privileged
  fi
done
if [[ $(./privileged -g) != "$(id -g)" ]]; then
  "$watch" -- ./privileged -g >out 2>log
  same "$(<log)" \
    'ioloop-watch: ./privileged runs unwatched: it is setuid, setgid or has file capabilities'
  chmod g-x privileged
  "$watch" -- ./privileged -g >out 2>log
  lacks unwatched log
fi

library=$(dirname "$watch")/libioloop-watch.so
same "$(nm -D --defined-only -j "$library" | LC_ALL=C sort | xargs)" "_Exit __sysv_signal _exit \
bsd_signal close epoll_pwait epoll_pwait2 epoll_wait ioloop_watch_ignore_thread \
ioloop_watch_step_aside pthread_sigmask sigaction sigaltstack sigignore siginterrupt signal \
signalfd sigprocmask sigset sigtimedwait sigwait sigwaitinfo ssignal sysv_signal"
