# shellcheck shell=bash
# For test/sim/mutate and test/fleet/mutate: links a simulation of a finished build with one changed file of policy/.

root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "${1:-$root/build/release}" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

readonly SEEDS=5000 OTHER_PROMISES_MAX=200
simulation_options=()

die() {
    echo "mutate: $*" >&2
    exit 1
}

# use_simulation TARGET DIRECTORY
use_simulation() {
    local source objects=()

    # By source, since a build folder keeps the objects of files that are gone.
    for source in "$root/$2"/*.c; do
        objects+=("$build/CMakeFiles/$1.dir/$2/${source##*/}.o")
    done
    # All that does not change is linked once. The libraries follow each mutant, which so takes its original's place.
    "${CC:-cc}" -r -Wl,-S -o simulation.o "${objects[@]}"
    "$build/$1" 1 20
}

# link_mutant FILE OLD NEW
link_mutant() {
    local text
    text=$(<"$root/$1")
    [[ $text == *"$2"* ]] || die "$1 no longer holds: $2"
    [[ $text != *"$2"*"$2"* ]] || die "$1 holds more than once: $2"

    printf '%s\n' "${text/"$2"/"$3"}" >mutant.c
    "${CC:-cc}" -std=gnu11 -D_GNU_SOURCE -w -I"$root" -s -o simulation mutant.c simulation.o \
        "$build"/libpodmend-{agent,policy}.a -lcjson -lcrypto -lsystemd
}

# mutant FILE OLD NEW PROMISE [SEED]
# The search begins at SEED. That only saves time, for as long as that seed still catches the mutant.
mutant() {
    local file=policy/$1 output tries seed=$((${5:-1} - 1))

    link_mutant "$file" "$2" "$3"
    # A change can break several promises, and a seed names only the first.
    for ((tries = 0; tries < OTHER_PROMISES_MAX; tries++)); do
        if output=$(./simulation "${simulation_options[@]}" $((seed + 1)) $SEEDS); then
            die "the simulation does not notice when $file has \"$3\" for \"$2\""
        fi
        [[ $output != FAILED:*"$4"* && $output =~ ^FAILED:\ seed\ ([0-9]+) ]] || break
        seed=${BASH_REMATCH[1]}
    done
    [[ $output == FAILED:*"$4"* ]] || die "expected \"$4\" of the change to $file, but got: $output"
    echo "caught in $1: ${output%%$'\n'*}"
}
