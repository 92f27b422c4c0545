# demo.sh PROGRAM SOURCE
source "$(dirname "$0")/common.sh"

"$1" >"$scratch/out" 2>"$scratch/log"
mapfile -t lines < <(grep -n '// Guilty' "$2" | cut -d: -f1)
expect "#[0-9]+ hash_password.* at stall_demo.cpp:${lines[0]}\b" "$scratch/log"
expect "#[0-9]+ load_profile.* at stall_demo.cpp:${lines[1]}\b" "$scratch/log"
expect '^\[warning\] IOLoop resumed after' "$scratch/log"
expect "got 'a profile'" "$scratch/out"
