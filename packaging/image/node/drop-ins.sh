# shellcheck shell=sh disable=SC2154 # the other variables are main's
# The chart's files in podmend.conf.d. They are known by their suffix, and the node's own files are never touched.

drop_ins=/etc/podmend/podmend.conf.d
drop_in_suffix=.chart.conf
stage=/run/podmend-chart
staged=$stage$drop_ins
presets=$archive/files/share/podmend/presets

# Calls FUNCTION NAME SOURCE for each file that the pod asks for. A preset may be named without its number or ".conf".
each_wanted_drop_in() { # FUNCTION
  "$1" "00-settings$drop_in_suffix" "$settings/settings" || return
  [ ! -s "$settings/config" ] || "$1" "95-config$drop_in_suffix" "$settings/config" || return
  set -f
  # shellcheck disable=SC2046 # a list of words
  set -- "$1" $(tr ',\r' '  ' <"$settings/presets")
  set +f
  each=$1
  shift
  for preset; do
    source=''
    for file in "$presets"/*.conf; do
      name=${file##*/} name=${name%.conf}
      case ${preset%.conf} in "$name" | "${name#*-}") source=$file && break ;; esac
    done
    [ -n "$source" ] || die "There is no preset \"$preset\". There are: $(cd "$presets" && echo *.conf)"
    "$each" "$name$drop_in_suffix" "$source" || return
  done
}

is_in_place() { # NAME SOURCE
  wanted="$wanted/$1/"
  [ -e "$drop_ins/$1" ] && [ "$(cat "$drop_ins/$1")" = "$(cat "$2")" ]
}

drop_ins_are_current() {
  wanted=''
  each_wanted_drop_in is_in_place || return
  for file in "$drop_ins"/*"$drop_in_suffix"; do
    case $wanted in */"${file##*/}"/*) ;; *) return 1 ;; esac
  done
}

stage_drop_in() { cat "$2" >"$staged/$1"; } # NAME SOURCE

# Has the new program judge the node's own files together with the chart's new ones.
stage_drop_ins() {
  rm -rf "$stage"
  mkdir -m 700 "$stage"
  mkdir -p "$staged"
  for file in /etc/podmend/podmend.conf /etc/podmend/podmend.conf.d/*.conf /run/podmend/podmend.conf.d/*.conf \
    /usr/local/lib/podmend/podmend.conf.d/*.conf /usr/lib/podmend/podmend.conf.d/*.conf; do
    case $file in "$drop_ins"/*"$drop_in_suffix") continue ;; esac
    [ -e "$file" ] || continue
    mkdir -p "$stage${file%/*}"
    cat "$file" >"$stage$file"
  done
  each_wanted_drop_in stage_drop_in
  errors=$("$archive/files/bin/podmend" check-config --quiet --root "$stage" 2>&1) ||
    die "The configuration is refused, and nothing on this node was changed:" \
      "$(printf '%s\n' "$errors" | sed "s,$stage,,g; 20q")"
}

# Should the daemon start midway, it has the operator's own text, which may say DryRun=yes, before any new preset.
put_drop_ins() { # FOLDER
  mkdir -p "$drop_ins"
  for file in "$1"/95-*"$drop_in_suffix" "$1"/*"$drop_in_suffix"; do
    [ -e "$file" ] || continue
    cat "$file" >"$drop_ins/.chart.bak"
    mv -f "$drop_ins/.chart.bak" "$drop_ins/${file##*/}"
  done
  for file in "$drop_ins"/*"$drop_in_suffix"; do
    [ -e "$1/${file##*/}" ] || rm -f "$file"
  done
}

keep_old_drop_ins() {
  rm -rf "$state/drop-ins"
  mkdir "$state/drop-ins"
  for file in "$drop_ins"/*"$drop_in_suffix"; do
    [ ! -e "$file" ] || cp "$file" "$state/drop-ins"
  done
}

restore_drop_ins() {
  put_drop_ins "$state/drop-ins"
  rm "$state/unfinished"
}
