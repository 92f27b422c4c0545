# examples.sh BIN_FOLDER
source "$(dirname "$0")/common.sh"

# expect_output EXAMPLE LINE_PATTERN...
expect_output() {
  "$bin/$1" >"$scratch/out" 2>&1
  for pattern in "${@:2}"; do
    expect "$pattern" "$scratch/out"
  done
}

bin=$1
expect_output asio_interop '^hello$'
expect_output coroutines '^got users$' '^got orders$' '^archive: .*timed out$'
expect_output manual_clock '^24 backups$'
expect_output offload 'in a task spawned at offload.cpp:[0-9]+, resumed from' 'with none: a profile'
expect_output signals '^reloading$' '^stopping at signal 15$'
expect_output subprocess '^Linux$'
expect_output worker_pool '^job 1 done$' '^job 6 done$'
expect_output workers '^worker 0 is done$' '^worker 1 is done$'
