# signals_tool.sh IOLOOP_SIGNALS
source "$(dirname "$0")/common.sh"

trap : USR1
trap '' USR2
"$1" --threads $$ >"$scratch/out"
expect "^process $$ \(bash\)$" "$scratch/out"
expect '^SigQ .* [0-9]+ of [0-9]+$' "$scratch/out"
expect '^ShdPnd .* none$' "$scratch/out"
expect '^SigIgn .* SIGUSR2\b' "$scratch/out"
expect '^SigCgt .* SIGUSR1\b' "$scratch/out"

for bad in 2000000000 nonsense; do
  if "$1" $bad 2>"$scratch/error"; then exit 1; fi
  expect "$bad" "$scratch/error"
done
