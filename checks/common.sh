# What the checks share. Each runs in the project's root, and its second line is its help.
set -euo pipefail
cd "$(dirname "$0")/.."
source cmake/packages.sh
export CUBIST_CACHE=off

# test_preset PRESET [ARGUMENT OF CTEST...]
test_preset() {
  build "$1"
  CUBIST_BUILD=$PWD/build-$1 cmake/with-drivers ctest --preset "$1" --parallel "$(nproc)" "${@:2}"
}

# fresh_root SUITE FOLDER: the least that a release of Debian can be.
fresh_root() {
  install_packages debootstrap
  as_root rm -rf --one-file-system "$2"
  as_root debootstrap --variant=minbase "$1" "$2" "$(debian_mirror)" >"$2.log" || ! tail "$2.log"
}

# in_root FOLDER COMMAND: runs a shell's command there, with none of this machine's settings. What is
# mounted for it goes when it ends. ccache goes by all that a compile reads, so root's is shared.
in_root() {
  local cache
  cache=$(as_root ccache --get-config cache_dir)
  as_root mkdir -p "$cache" "$1/ccache"
  as_root unshare --mount sh -ec '
    mount --rbind /proc "$0/proc"; mount --rbind /sys "$0/sys"; mount --rbind /dev "$0/dev"
    mount --bind "$1" "$0/ccache"
    exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin HOME=/root CCACHE_DIR=/ccache CUBIST_WERROR="$2" bash -ec "$3"' \
    "$1" "$cache" "${CUBIST_WERROR:-}" "$2"
}

# follow_readme SUITE: runs the README's two commands in a fresh root, which has no conda client.
follow_readme() {
  local root=$PWD/build-roots/$1
  install_packages ccache git
  mkdir -p build-roots
  fresh_root "$1" "$root"
  as_root mkdir -p "$root$PWD"
  git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | as_root tar -xC "$root$PWD"
  in_root "$root" "cd $(printf %q "$PWD") && ./dev run && ./dev test"
  as_root rm -rf --one-file-system "$root"
}

# quietly COMMAND...: shows what the command printed only if it fails. That is kept in $log.
log=$PWD/build/check-${0##*/}.log
quietly() {
  "$@" &>"$log" || { grep -aE -A 3 '^(Refused|FAILED|Abort)' "$log" || tail -n 30 "$log"; return 1; }
}

# Where a driver crashes on one of these kernels, this finds out which.
load_kernels() {
  local kernel output
  output=$(build/tests/load_kernels "$@" 2>&1) && echo "$output" && return
  for kernel; do build/tests/load_kernels "$kernel" || echo "Failed $kernel"; done
}

# The drivers that can pretend to have a GPU are those of Debian 12.
require_debian12() {
  grep -q '^VERSION_CODENAME=bookworm' /etc/os-release || { echo "This check needs Debian 12." && exit 1; }
}

# compile_with_driver DEVICE: has a driver that computes nothing compile the suite's kernels, and the
# library's default plans. The checker traces the suite's for that device. Each kernel's spills are
# lines of the driver's that match $spills, and the library may have none.
compile_with_driver() {
  local dump=${log%.log}-kernels
  rm -rf "$dump"
  export CUBIST_PLUGIN_PATH=$PWD/build/tests/stand_ins
  # The case that is left out has dead code in f64, which only the checker is given.
  CUBIST_STAND_IN=$1 quietly build/bin/cubist conform --device standin --mode native --dump "$dump" '~host numbers take'
  export CUBIST_DEVICE=$1
  # A kernel has no code if its case expects a refusal.
  export -f load_kernels
  find "$dump" -name '*.code' | sed 's/interpreter.code$/ir/' |
    xargs -d '\n' -n 32 -P "$(nproc)" bash -c 'load_kernels "$@"' bash &>"$log"
  local kernels failures
  kernels=$(grep -a '^Kernel ' "$log" | sort -u | wc -l)
  failures=$(grep -ac '^Failed ' "$log" || true)
  echo "  the suite: $kernels kernels; $(grep -acE "$spills" "$log") spill, and $failures fail"
  grep -aE '^(Refused|Failed) ' "$log" || true
  ((kernels > 0 && failures == 0))
  quietly build/tests/plans default
  grep -q "${spills% *}" "$log" || { echo "The driver said nothing about spills." && return 1; }
  if grep -qE "$spills" "$log"; then grep -E "^Kernel |$spills" "$log" | grep -B 1 -E "$spills" && return 1; fi
  echo "  the library: no default plan spills"
}
