# watch_servers.sh IOLOOP_WATCH redis|nginx|asyncio|debug_server [PROGRAM]
source "$(dirname "$0")/watch_common.sh"

watch_redis() {
  "$watch" --folded stacks -- redis-server --port 0 --unixsocket redis.sock --dir . --save '' \
    --enable-debug-command yes >out 2>log &
  local pid=$!
  ask() { redis-cli -s redis.sock "$@"; }
  eventually ask ping >reply 2>&1
  local start=${EPOCHREALTIME/[.,]/}
  same "$(ask debug sleep 1)" OK
  ((${EPOCHREALTIME/[.,]/} - start >= 1000000))
  eventually grep -qE 'IOLoop resumed after [0-9]{4,} ms' log
  expect "redis-server\[$pid\]: IOLoop blocked for" log
  expect '#[0-9]+ debugCommand' log
  eventually folded_at_least 900 debugCommand stacks

  ask set key value >reply
  ask bgsave >reply
  saved() { [[ $(ask info persistence) == *rdb_bgsave_in_progress:0*rdb_last_bgsave_status:ok* ]]; }
  eventually saved
  [[ -s dump.rdb ]]
  kill -TERM $pid
  wait $pid
  expect 'ready to exit' out
  lacks IOLoop out
}

# A worker stalls when it checks a password against a costly hash.
watch_nginx() {
  chmod 711 .
  mkdir -m 755 site
  echo hello >site/index.html
  cat >nginx.conf <<CONF
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
  access_log off;
  $(printf '%s_temp_path temp; ' client_body proxy fastcgi scgi uwsgi)
  server {
    listen unix:$PWD/nginx.sock;
    root site;
    location = /slow { auth_basic slow; auth_basic_user_file site/users; }
  }
}
CONF
  echo 'guest:$6$rounds=600000$salt$none' >site/users
  chmod 644 site/*
  setsid "$watch" --threshold 20ms --json --log log --folded stacks -- \
    nginx -p "$PWD" -e error.log -c nginx.conf 2>errors &
  master=$!
  trap 'kill -KILL -- -$master 2>/dev/null || true; rm -rf "$scratch"' EXIT
  ask() { get --fail --unix-socket nginx.sock "http://localhost/$1" "${@:2}"; }
  eventually ask '' >reply 2>&1

  for round in 1 2; do
    fails 401 ask slow --user guest:wrong
    reported() { (($(grep crypt log | grep -oE '"pid":[0-9]+' | sort -u | wc -l) >= round)); }
    eventually reported
    same "$(ask '')" hello
    if ((round == 1)); then
      local workers
      workers=$(pgrep -P $master)
      kill -HUP $master
      replaced() { [[ -z $(pgrep -P $master | grep -xF "$workers") ]]; }
      eventually replaced
    fi
  done

  # Workers learn of this by an EINTR, or on a channel.
  kill -QUIT $master
  wait $master
  lacks 'alert|emerg|crit' error.log
  lacks '^nginx' errors
  folded_at_least 40 'ngx_.*crypt' stacks
  "$python" - $master <<'END'
import json, sys
records = [json.loads(line) for line in open("log")]
assert all("version" in record for record in records), records
assert all(record["pid"] != int(sys.argv[1]) for record in records), records
END
}

watch_asyncio() {
  same "$("$watch" -- "$python" "$here/watch_asyncio.py" 2>log)" 'done 0'
  expect 'python3\[[0-9]+\]: IOLoop blocked for' log
  expect '#[0-9]+ _PyEval_EvalFrameDefault' log
  lacks 'ioloop-watch:' log
}

# The debug server's thread has a table of descriptors in which the log's would be missing.
watch_debug_server() {
  start server "$watch" -- "$1"
  local debug=127.0.0.1:$(sed -n 's/^debug port //p' server.log)
  get "$debug/metrics" >metrics
  expect '^ioloop_' metrics
  eventually grep -q "is left to the program's own stall detector" server.log
  cat /proc/$pid/task/*/comm >threads
  lacks ioloop-keeper threads
}

"watch_$2" "${@:3}"
