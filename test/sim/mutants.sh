# shellcheck shell=bash
# For test/sim/mutate and test/fleet/mutate: builds a simulation around a copy of policy/, and changes that copy.

root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/policy" "$work/"
cd "$work" || exit

# The linker drops what a simulation does not use of the agent's files.
compile() {
    "${CC:-cc}" -std=gnu11 -D_GNU_SOURCE -O1 -ffunction-sections -I"$work" -I"$root" -c "$@"
}

link_simulation() {
    "${CC:-cc}" -o simulation ./*.o agent/*.o sim/*.o -Wl,--gc-sections -lcjson -lcrypto
}

die() {
    echo "mutate: $*" >&2
    exit 1
}

# mutant FILE OLD NEW PROMISE [SEED]
# The search begins at SEED. That only saves time, for as long as that seed still catches the mutant.
mutant() {
    local file=policy/$1 object text output seed=$((${5:-1} - 1))
    object=$(basename "$1" .c).o
    text=$(<"$file")
    [[ $text == *"$2"* ]] || die "$file no longer holds: $2"
    [[ $text != *"$2"*"$2"* ]] || die "$file holds more than once: $2"

    printf '%s\n' "${text/"$2"/"$3"}" >"$file"
    cp "$object" original
    compile "$file"
    link_simulation

    # A change can break several promises, and a seed names only the first.
    for _ in {1..10}; do
        if output=$(./simulation $((seed + 1)) 1000); then
            die "the simulation does not notice when $file has \"$3\" for \"$2\""
        fi
        [[ $output != FAILED:*"$4"* && $output =~ ^FAILED:\ seed\ ([0-9]+) ]] || break
        seed=${BASH_REMATCH[1]}
    done
    [[ $output == FAILED:*"$4"* ]] || die "expected \"$4\" of the change to $file, but got: $output"
    echo "caught in $1: ${output%%$'\n'*}"

    printf '%s\n' "$text" >"$file"
    mv original "$object"
}

# build_simulation DIRECTORY
build_simulation() {
    mkdir agent sim
    (cd agent && compile "$root"/agent/{driver/{driver,step-queue},store/{ledger,record,migrate},base/{fields,json},kube/shared-codec}.c)
    (cd sim && compile "$root/$1"/*.c)
    compile "$root"/basic/*.c policy/*.c policy/*/*.c
    link_simulation
    ./simulation 1 20
}
