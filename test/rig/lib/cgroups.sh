# shellcheck shell=bash
# The node's cgroups. They lie under the caller's own, so that the caller's limits still apply.

cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

cgroup_name() { echo "podmend-rig-$(sha256sum <<<"$RIG_DIR" | cut -c1-12)"; }

own_v2_cgroup() { sed -n 's/^0:://p' /proc/self/cgroup; }

hierarchies() { # prints "FOLDER CONTROLLERS OWN_PATH" for each hierarchy of a cgroup v1 or hybrid host
  local controllers path folder
  while IFS=: read -r _ controllers path; do
    folder=${controllers#name=} folder=${folder:-unified}
    [[ ! -e /sys/fs/cgroup/$folder/cgroup.procs ]] || echo "$folder ${controllers:-none} $path"
  done </proc/self/cgroup
}

join_cgroup() { # DIR
  local setting
  echo "$1" >>"$RIG_DIR/cgroups"
  mkdir -p "$1"
  if [[ $1 == /sys/fs/cgroup/cpuset/* ]]; then
    for setting in cpuset.{cpus,mems}; do cat "$1/../$setting" >"$1/$setting"; done
  fi
  echo $$ >"$1/cgroup.procs"
}

# On cgroup v2 a cgroup that holds processes, as the caller's does, cannot hand controllers down. So the node becomes
# the caller's sibling: a delegated scope in its slice or, without systemd, a child of the nearest ancestor that can.
cgroup_launcher() { # prints the words to put before the command that calls join_cgroups
  local slice
  cgroup_v2 && [[ -d /run/systemd/system ]] || return 0
  slice=$(own_v2_cgroup | grep -oE '^(/[^/]+\.slice)+') || slice=-.slice
  echo systemd-run --quiet --scope --collect "--unit=$(cgroup_name)" "--slice=${slice##*/}" \
    --property=Delegate=yes --property=TasksMax=infinity
}

delegating_ancestor() {
  local dir
  dir=/sys/fs/cgroup$(own_v2_cgroup) dir=${dir%/}
  until [[ " $(<"$dir/cgroup.subtree_control") " == *" cpu "*"memory "*"pids "* ]]; do
    [[ $dir != /sys/fs/cgroup ]] || die "no cgroup above this process has cpu, memory and pids in cgroup.subtree_control"
    dir=${dir%/*}
  done
  echo "$dir"
}

join_cgroups() {
  local name folder path
  name=$(cgroup_name)
  if ! cgroup_v2; then
    while read -r folder _ path; do join_cgroup "/sys/fs/cgroup/$folder${path%/}/$name"; done <<<"$(hierarchies)"
  elif [[ $(own_v2_cgroup) == */$name.scope ]]; then
    # The scope's own attributes stay the outer systemd's; the node's systemd gets a cgroup below it.
    path=/sys/fs/cgroup$(own_v2_cgroup)
    echo "$path" >>"$RIG_DIR/cgroups"
    join_cgroup "$path/node"
    sed -E 's/[^ ]+/+&/g' "$path/cgroup.controllers" >"$path/cgroup.subtree_control"
  else
    path=$(delegating_ancestor)
    join_cgroup "$path/$name"
  fi
}

mount_cgroups() { # DIR: the same hierarchies as this machine has, seen from the node's cgroup namespace
  local folder controllers controller
  if cgroup_v2; then
    mount -t cgroup2 cgroup2 "$1"
    return
  fi
  mount -t tmpfs -o mode=755 cgroups "$1"
  while read -r folder controllers _; do
    case $controllers in
      none) mount -m -t cgroup2 cgroup2 "$1/$folder" ;;
      name=*) mount -m -t cgroup -o "none,$controllers" cgroup "$1/$folder" ;;
      *) mount -m -t cgroup -o "$controllers" cgroup "$1/$folder" ;;
    esac
    [[ $folder != *,* ]] || for controller in ${folder//,/ }; do ln -s "$folder" "$1/$controller"; done
  done <<<"$(hierarchies)"
}

thaw_cgroups() { # a process frozen by cgroup v1 does not even die
  local dir
  dir=$(grep -s '^/sys/fs/cgroup/freezer/' "$RIG_DIR/cgroups") || return 0
  find "$dir" -name freezer.state -exec sh -c 'for state; do echo THAWED >"$state"; done' sh {} + 2>/dev/null || true
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

remove_cgroups() {
  local dir
  [[ -e $RIG_DIR/cgroups ]] || return 0
  while read -r dir; do await remove_cgroup "$dir"; done <"$RIG_DIR/cgroups"
}
