# shellcheck shell=bash
# Messages, waiting and the cache.

say() { echo "rig: $*" >&2; }

die() { say "$@" && exit 1; }

await() { # COMMAND...: repeats it until it succeeds
  local output start=$SECONDS
  until output=$("$@" 2>&1); do
    ((SECONDS - start < ${RIG_TIMEOUT:-300})) || die "gave up waiting for: $*"$'\n'"$output"
    # On a slow machine, quick polling takes the processor from what it waits for.
    if ((SECONDS - start < 20)); then sleep 0.2; else sleep 2; fi
  done
}

cached() { # NAME COMMAND...: prints the cache's folder NAME, which COMMAND fills, once, as its working directory
  local dir=$RIG_CACHE/$1
  if [[ ! -d $dir ]]; then
    mkdir -p "$RIG_CACHE"
    (
      flock 9
      [[ ! -d $dir ]] || exit 0
      say "fetching $1"
      trap 'rm -rf "$dir.partial"' EXIT
      rm -rf "$dir.partial"
      mkdir "$dir.partial"
      cd "$dir.partial" || exit
      "${@:2}" >&2
      mv "$dir.partial" "$dir"
    ) 9>"$dir.lock"
  fi
  echo "$dir"
}
