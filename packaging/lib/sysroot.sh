# shellcheck shell=bash
# What the portable program is compiled against: Debian's packages of one architecture, unpacked into a directory.

# What is linked in, a row each: Debian's source package, the package with its static library (- if it is built
# here), and the licence under which podmend uses it.
linked_libraries=(
  'cjson - MIT'
  'curl - curl'
  'elfutils libelf-dev LGPL-3.0-or-later'
  'libbpf libbpf-dev BSD-2-Clause'
  'libyaml libyaml-dev MIT'
  'nghttp2 libnghttp2-dev MIT'
  'openssl libssl-dev Apache-2.0'
  'protobuf-c libprotobuf-c-dev BSD-2-Clause'
  'zlib zlib1g-dev Zlib'
)

# What the image has besides podmend's archive, in the same form. Its curl is the one that is built here.
image_programs=(
  'busybox busybox GPL-2.0-only'
  'glibc libc6 LGPL-2.1-or-later'
  'jq jq MIT'
  'libonig libonig5 BSD-2-Clause'
)

sysroot_packages() { # ARCH
  # The node's own libraries, with what they need to run the unit tests under emulation.
  local packages=(libc6 libc6-dev linux-libc-dev libgcc-s1 libsystemd0 libsystemd-dev libcap2 libgcrypt20 libgpg-error0
    liblz4-1 liblzma5 libzstd1 check libsubunit-dev busybox jq libjq1 libonig5)
  local package
  while read -r _ package _; do
    [[ $package == - ]] || packages+=("$package")
  done < <(printf '%s\n' "${linked_libraries[@]}")
  echo "${packages[@]/%/:$1}"
}

# Changes whenever Debian has a new version of an input, or the recipe changes.
sysroot_fingerprint() { # ARCH
  local packages
  read -ra packages < <(sysroot_packages "$1")
  {
    apt_private download --print-uris "${packages[@]}"
    apt_private source --print-uris cjson curl
    cat "${top:?}"/packaging/lib/sysroot.sh "$top/cmake/portable-toolchain.cmake"
  } | sort | sha256sum
}

sysroot_unpack() { # ARCH SYSROOT
  local packages deb link target
  read -ra packages < <(sysroot_packages "$1")
  apt_private download "${packages[@]}"
  for deb in *.deb; do dpkg-deb -x "$deb" "$2"; done

  # An absolute link would lead to this machine's libraries.
  find "$2" -type l -lname '/*' -printf '%p %l\n' | while read -r link target; do ln -sfnr "$2$target" "$link"; done
  # No shared library was unpacked for what is linked in. Without its dangling link, the linker takes the archive.
  find "$2" -xtype l -delete
}

source_unpack() { # SOURCE_PACKAGE
  apt_private source --download-only "$1"
  quietly dpkg-source --no-check --skip-patches -x "$1"_*.dsc "$1"
  # Debian applies these two only for curl's GnuTLS and NSS flavours.
  sed -i '/^90_gnutls\.patch$/d; /^99_nss\.patch$/d' "$1/debian/patches/series"
  quietly dpkg-source --before-build "$1"
}

source_build() { # ARCH SYSROOT SOURCE_PACKAGE CMAKE_OPTION...
  local flags='-O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection'
  flags+=" -ffunction-sections -fdata-sections -ffile-prefix-map=$PWD/="
  source_unpack "$3"
  CFLAGS=$flags quietly cmake -G Ninja -S "$3" -B "$3/build" --toolchain "$top/cmake/portable-toolchain.cmake" \
    -DPORTABLE_ARCH="$1" -DPORTABLE_SYSROOT="$2" -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DBUILD_SHARED_LIBS=OFF "${@:4}"
  quietly cmake --build "$3/build"
  DESTDIR=$2 quietly cmake --install "$3/build"
}

build_cjson() { # ARCH SYSROOT
  source_build "$@" cjson -DENABLE_CJSON_TEST=OFF -DENABLE_CUSTOM_COMPILER_FLAGS=OFF
}

# Debian's own libcurl.a would bring in LDAP, Kerberos, SSH and more. This one has no certificate store compiled in,
# since that differs from node to node. HAVE_POLL_FINE is what a cross build cannot find out.
build_curl() { # ARCH SYSROOT
  source_build "$@" curl -DBUILD_CURL_EXE=ON -DENABLE_MANUAL=OFF -DBUILD_TESTING=OFF -DHTTP_ONLY=ON \
    -DCURL_USE_OPENSSL=ON -DUSE_NGHTTP2=OFF -DENABLE_UNIX_SOCKETS=OFF -DENABLE_THREADED_RESOLVER=ON -DENABLE_IPV6=ON \
    -DHAVE_POLL_FINE=1 -DCURL_CA_BUNDLE=none -DCURL_CA_PATH=none -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON \
    -DCURL_ZLIB=OFF -DUSE_LIBIDN2=OFF -DCURL_USE_LIBPSL=OFF -DCURL_USE_LIBSSH2=OFF \
    -DCURL_DISABLE_{ALTSVC,COOKIES,DOH,HSTS,NETRC,NTLM}=ON
}

# Prints a line "SOURCE VERSION LICENCE" for each row, and copies its notice to NOTICES/SOURCE.
sysroot_describe() { # SYSROOT NOTICES ROW...
  local source package licence version
  mkdir "$2"
  while read -r source package licence; do
    if [[ $package == - ]]; then
      version=$(dpkg-parsechangelog -l "$source/debian/changelog" -S Version)
      cp "$source/debian/copyright" "$2/$source"
    else
      # shellcheck disable=SC2016 # dpkg's own placeholder
      version=$(dpkg-deb --show --showformat '${source:Version}' "$package"_*.deb)
      cp "$1/usr/share/doc/$package/copyright" "$2/$source"
    fi
    echo "$source $version $licence"
  done < <(printf '%s\n' "${@:3}")
}

# Makes $work/sysroot-ARCH, unless it is up to date.
sysroot_update() ( # ARCH
  local sysroot=${work:?}/sysroot-$1 scratch=$work/scratch fingerprint
  rm -rf "$scratch"
  mkdir "$scratch"
  cd "$scratch" || exit
  fingerprint=$(sysroot_fingerprint "$1")
  [[ ! -e $sysroot/fingerprint || $(<"$sysroot/fingerprint") != "$fingerprint" ]] || return 0

  say "$1: fetching and building the libraries"
  # The objects go too: unpacked headers keep their old dates, so ninja would not see that they changed.
  rm -rf "$sysroot" "${work:?}/$1"
  sysroot_unpack "$1" "$sysroot"
  build_cjson "$1" "$sysroot"
  build_curl "$1" "$sysroot"
  sysroot_describe "$sysroot" "$sysroot/copyright" "${linked_libraries[@]}" >"$sysroot/linked"
  sysroot_describe "$sysroot" "$sysroot/image-copyright" "${image_programs[@]}" >"$sysroot/image-programs"
  echo "$fingerprint" >"$sysroot/fingerprint"
)
