# shellcheck shell=sh disable=SC2154 # the other variables are main's
# The pause of the whole cluster, as this node's `podmend pause`. That is a file, so it holds from a daemon's first
# moment, and across reboots. A pause that an operator has set on the node is put aside, and comes back afterwards.

pause_file=/var/lib/podmend/paused
pause_reason='the whole cluster is paused'
own_pause=$state/own-pause

steer() { # ARGUMENT...
  if [ -x "$program" ]; then "$program" "$@"; else "$archive/files/bin/podmend" "$@"; fi >/dev/null
}

is_paused_for_cluster() { grep -qsF "\"reason\":\"$pause_reason\"" "$pause_file"; }

begin_pause() {
  ! is_paused_for_cluster || return 0
  mkdir -p "$state"
  if [ -e "$pause_file" ]; then cp "$pause_file" "$own_pause"; else rm -f "$own_pause"; fi
  steer pause --reason "$pause_reason" || die "The cluster is paused, but this node could not be."
}

end_pause() {
  is_paused_for_cluster || return 0
  set -- resume
  if [ -e "$own_pause" ]; then
    end=$(sed -n 's/.*"until_wall_usec":"\{0,1\}\([0-9]*\)[0-9]\{6\}.*/\1/p' "$own_pause")
    left=$((${end:-0} - $(date +%s)))
    if [ -z "$end" ] || [ "$left" -gt 0 ]; then
      set -- pause --reason "$(sed -n 's/.*"reason":"\(.*\)".*/\1/p' "$own_pause" | cut -b -256)"
      [ -z "$end" ] || set -- "$@" --for "${left}s"
      ! grep -qF '"only_automatic":true' "$own_pause" || set -- "$@" --automatic
    fi
  fi
  steer "$@"
  rm -f "$own_pause"
}

# The two files come from the ConfigMaps of the value `paused` and of `kubectl podmend pause`.
follow_pause() {
  if [ -e "$container_root/run/pause/by-chart" ] || [ -e "$container_root/run/pause/by-plugin" ]; then
    begin_pause
  elif [ -d "$container_root/run/pause" ]; then
    end_pause
  fi
}
