# shellcheck shell=sh disable=SC2154 # the other variables are main's
# The program and its units on the node: where they go, and the archive's install and uninstall.

pass_by='Label it podmend.io/install=no, so that rollouts pass it by.'

# An installation stays where it is. Container-Optimized OS runs programs only from under /home/kubernetes/bin.
choose_prefix() {
  prefix=$(sed -n "1s/^$unit_mark //p" "$unit" 2>/dev/null) || true
  [ -n "$prefix" ] || prefix=$(cat "$state/prefix" 2>/dev/null) || true
  [ -n "$prefix" ] || prefix=$(cat "$settings/prefix" 2>/dev/null) || true
  [ -n "$prefix" ] || [ ! -d /home/kubernetes/bin ] || prefix=/home/kubernetes/bin/podmend
  prefix=${prefix:-/opt/podmend}
  program=$prefix/bin/podmend
}

choose_prefix

has_package() { [ -e /usr/lib/systemd/system/podmend.service ] || [ -e /lib/systemd/system/podmend.service ]; }

check_node() {
  { [ -d /run/systemd/system ] && command -v systemctl >/dev/null; } ||
    die "This node cannot take a systemd unit: it does not run systemd. $pass_by"
  ! has_package ||
    die "This node has podmend from a package, which is left as it is. The chart's values do not apply here." \
      "Remove the package, and the chart takes over. Or keep it, and leave the node out:" "$pass_by"
  [ -w "${unit%/*}" ] || die "This node cannot take a systemd unit: ${unit%/*} is read-only. $pass_by"
}

check_program_runs() {
  "$archive/files/bin/podmend" --version >/dev/null ||
    die "The image's podmend does not run on this node. It needs glibc 2.34 and libsystemd 247. $pass_by"
}

# Changes with the image's archive, and when someone else replaces the program.
program_stamp() { echo "$(cat "$archive.sha256") $(stat -c '%i %s %Y' "$program" 2>/dev/null)"; }

program_is_current() {
  [ -e "$prefix/share/podmend/installed" ] && [ "$(cat "$state/stamp" 2>/dev/null)" = "$(program_stamp)" ] || return
  while read -r path; do
    [ -e "$path" ] || return
  done <"$prefix/share/podmend/installed"
}

# An upgrade leaves a stopped daemon stopped. The mark tells that from a first installation that was cut short.
install_program() {
  [ -e "$unit" ] || : >"$state/first"
  rm -rf "$state/new"
  cp -R "$archive" "$state/new" && echo "$prefix" >"$state/prefix" || return
  sh "$state/new/install" --prefix "$prefix" >/dev/null || return
  if [ -e "$state/first" ]; then
    systemctl --quiet enable --now podmend.service || return
  fi
  rm -rf "$state/first" "$state/archive"
  mv "$state/new" "$state/archive" && program_stamp >"$state/stamp" || return
  echo "Installed $("$program" --version | sed 1q) in $prefix."
}

# Ends the step with 1 unless the new version is to blame, so that it is tried again.
restore_program() {
  new=$(sha256sum <"$archive/files/bin/podmend")
  rm -rf "$state/new"
  if [ ! -e "$program" ]; then
    rm -f "$state/prefix"
    die "Nothing was installed. The chart's value \"prefix\" chooses another place than $prefix."
  fi
  ! grep -qsFf "$archive.sha256" "$state/stamp" || die "The installation could not be repaired."
  [ -e /run/podmend.start ] || [ "$new" = "$(sha256sum <"$program")" ] || die "The old version stays in force."
  if [ -d "$state/archive" ] && sh "$state/archive/install" --prefix "$prefix" >/dev/null; then
    echo "The old version and configuration are back in force." >&2
  fi
  rm -f "$state/stamp"
  echo "This version is not tried again until the pod is replaced." >&2
}

uninstall_program() {
  [ -e "$state/prefix" ] && [ -e "$prefix/share/podmend/installed" ] || return 0
  # uninstall finds the prefix in the unit, which a node may have forgotten.
  if [ ! -e "$unit" ]; then
    mkdir -p "${unit%/*}"
    printf '%s\n' "$unit_mark $prefix" '[Service]' "ExecStart=$program run" >"$unit"
  fi
  sh "$prefix/libexec/podmend/uninstall" >/dev/null
}
