# shellcheck shell=bash
# What packaging/build, pack and pack-cluster share.

say() { echo "packaging: $*" >&2; }

die() { say "$@" && exit 1; }

usage() { sed -n '2,/^set/s/^# \?//p' "$0" >&2 && exit 2; }

quietly() { # shows the output only of a command that failed
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

machine_of() { # ARCH: as uname and RPM name it
  case $1 in
    amd64) echo x86_64 ;;
    arm64) echo aarch64 ;;
  esac
}

check_settings() { # ARCH
  [[ $(machine_of "$1") ]] || usage
  [[ ${PACKAGE_RELEASE:-1} =~ ^[0-9][0-9A-Za-z.]*$ ]] ||
    die "PACKAGE_RELEASE looks like 2 or 1.acme3, not '$PACKAGE_RELEASE'"
}

project_version() { sed -n 's/^project(podmend VERSION \([0-9.]*\) .*/\1/p' "${top:?}/CMakeLists.txt"; }

# The one date in all that is built. Without git it is that of the sources' newest release notes.
set_source_date() {
  SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y "$top/CHANGELOG.md")}
  export SOURCE_DATE_EPOCH
}

same_tar() { # TAR_ARGUMENT...: the result depends only on the files' names, contents and whether they are programs
  tar --format=gnu --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rw,go=u-w --mtime "@$SOURCE_DATE_EPOCH" "$@"
}
