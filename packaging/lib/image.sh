# shellcheck shell=bash
# The chart's image, as an OCI archive: podmend's archive, the scripts of packaging/image, and the programs they need.

# The programs, the libraries that they name, and the loader, each under the path by which it is looked for.
image_add_programs() { # ARCH SYSROOT ROOT
  local triplet library loader applet run=()
  triplet=$(machine_of "$1")-linux-gnu
  install -D -t "$3/usr/bin" "$2/bin/busybox" "$2/usr/bin/jq"
  install -s --strip-program "$triplet-strip" "$2/usr/bin/curl" "$3/usr/bin"
  for library in libc.so.6 libm.so.6 libresolv.so.2; do
    install -D -t "$3/lib/$triplet" "$2/lib/$triplet/$library"
  done
  install -t "$3/lib/$triplet" "$2/usr/lib/$triplet"/{libjq.so.1,libonig.so.5}
  loader=$(readelf --program-headers "$2/bin/busybox" | sed -n 's/.*interpreter: \(.*\)\]/\1/p')
  install -D "$2$loader" "$3$loader"
  ln -s usr/bin "$3/bin"

  # Running them also shows that no library is missing.
  run=("$3$loader" --inhibit-cache --library-path "$3/lib/$triplet")
  [[ $1 == "$(dpkg --print-architecture)" ]] || run=("qemu-$(machine_of "$1")" "${run[@]}")
  quietly "${run[@]}" "$3/usr/bin/jq" --version
  quietly "${run[@]}" "$3/usr/bin/curl" --version
  for applet in $("${run[@]}" "$3/usr/bin/busybox" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$3/usr/bin/$applet"
  done
}

image_add_notices() { # SYSROOT ROOT
  local notices=$2/usr/share/licenses/podmend-image text
  install -D -m 644 -t "$notices" "$1"/image-copyright/* "$1"/copyright/{curl,openssl} \
    /usr/share/common-licenses/{Apache-2.0,GPL-2,LGPL-2.1} "${top:?}/LICENSE"
  text=$(<"$top/packaging/image/notice")
  echo "${text//@LINKED@/$(grep -E '^(curl|openssl) ' "$1/linked" | sort - "$1/image-programs" |
    awk '{ print "  " $1, $2, "(" $3 ")" }')}" >"$notices/NOTICE"
}

image_make_root() { # ARCH ARCHIVE ROOT
  local sysroot=$top/build/portable/sysroot-$1 source=$top/packaging/image
  image_add_programs "$1" "$sysroot" "$3"
  image_add_notices "$sysroot" "$3"
  install "$source/podmend" "$3/usr/bin"
  install -D -t "$3/usr/libexec/podmend" "$source"/{enter-node,installer,ready,remove-everywhere}
  install -D -m 644 -t "$3/usr/libexec/podmend/node" "$source"/node/*
  install -D -m 644 -t "$3/etc" "$source/httpd.conf"
  mkdir -p "$3"/{run,usr/share/podmend/archive}
  tar -C "$3/usr/share/podmend/archive" --strip-components=1 --no-same-owner -xf "$2"
  sha256sum <"$2" | cut -d' ' -f1 >"$3/usr/share/podmend/archive.sha256"
}

# Moves the file into the layout, and prints its descriptor.
image_add_blob() { # LAYOUT FILE MEDIA_TYPE
  local sum
  sum=$(sha256sum <"$2" | cut -d' ' -f1)
  jq -nc --arg type "application/vnd.oci.image.$3" --arg sum "$sum" --argjson size "$(stat -c %s "$2")" \
    '{mediaType: $type, digest: "sha256:\($sum)", size: $size}'
  mv "$2" "$1/blobs/sha256/$sum"
}

# Prints the descriptor of that architecture's manifest, and leaves its list of parts in SPDX_FILE.
image_add_platform() { # LAYOUT VERSION ARCH ARCHIVE SPDX_FILE
  local root=${scratch:?}/root-$3 blob=$scratch/blob sysroot=$top/build/portable/sysroot-$3 content layer config
  image_make_root "$3" "$4" "$root"
  same_tar -C "$root" -cf "$blob" .
  content=sha256:$(sha256sum <"$blob" | cut -d' ' -f1)
  gzip -n "$blob"
  sort "$sysroot"/{linked,image-programs} | spdx podmend-image "$2" "$3" "$blob.gz" CONTAINS >"$5"
  layer=$(image_add_blob "$1" "$blob.gz" layer.v1.tar+gzip)

  jq -nc --arg arch "$3" --arg content "$content" --arg version "$2" \
    --arg created "$(date -ud "@$SOURCE_DATE_EPOCH" +%FT%TZ)" '
    {created: $created, architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$content]},
     config: {Env: ["PATH=/usr/bin"], Entrypoint: ["/usr/libexec/podmend/installer"],
              Labels: {"org.opencontainers.image.title": "podmend", "org.opencontainers.image.version": $version}}}' \
    >"$blob"
  config=$(image_add_blob "$1" "$blob" config.v1+json)
  jq -nc --argjson config "$config" --argjson layer "$layer" \
    '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", config: $config, layers: [$layer]}' \
    >"$blob"
  image_add_blob "$1" "$blob" manifest.v1+json | jq -c --arg arch "$3" '.platform = {architecture: $arch, os: "linux"}'
}

image_index() { jq -sc '{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: .}'; }

pack_image() { # DIRECTORY VERSION ARCHIVE...
  local layout=$scratch/layout archive arch
  mkdir -p "$layout/blobs/sha256"
  for archive in "${@:3}"; do
    arch=${archive##*-} arch=${arch%.tar.gz}
    image_add_platform "$layout" "$2" "$arch" "$archive" "$1/podmend-$2-image-$arch.spdx.json"
  done >"$scratch/platforms"
  image_index <"$scratch/platforms" >"$scratch/blob"
  image_add_blob "$layout" "$scratch/blob" index.v1+json |
    jq --arg name "localhost/podmend:$2" \
      '.annotations = {"io.containerd.image.name": $name, "org.opencontainers.image.ref.name": $name}' |
    image_index >"$layout/index.json"
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  same_tar -C "$layout" -cf "$1/podmend-$2-image.tar" oci-layout index.json blobs
}
