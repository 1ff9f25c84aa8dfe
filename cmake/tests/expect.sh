# For tests of the `cubist` command: an empty working directory, no settings of the user's, and
# `expect`.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
unset CUBIST_DEVICE CUBIST_CONFIG CUBIST_PLUGIN_PATH CUBIST_FULL
export XDG_CONFIG_HOME=$PWD/xdg
ulimit -c 0

# expect STATUS TEXT COMMAND...: leaves what the command printed in $output.
expect() {
  local status=0
  output=$("${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$2"* ]] && return
  printf 'wanted status %s and "%s" from: %s\ngot %s: %s\n' "$1" "$2" "${*:3}" $status "$output"
  exit 1
}

# also TEXT...: the last command printed these too.
also() {
  local text
  for text; do expect 0 "$text" printf %s "$output"; done
}
