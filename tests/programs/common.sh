set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# expect PATTERN FILE
expect() {
  if ! grep -qE -- "$1" "$2"; then
    echo "expected /$1/ in:" >&2
    cat "$2" >&2
    exit 1
  fi
}
