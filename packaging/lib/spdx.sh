# shellcheck shell=bash
# Lists of parts, in SPDX 2.3.

# Takes lines "SOURCE VERSION LICENCE" of Debian's source packages. FILE is what the list describes.
spdx() { # NAME VERSION ARCH FILE RELATIONSHIP
  jq --raw-input --null-input --arg name "$1" --arg version "$2" --arg arch "$3" --arg relationship "$5" \
    --arg sum "$(sha256sum <"$4" | cut -d' ' -f1)" --arg created "$(date -ud "@$SOURCE_DATE_EPOCH" +%FT%TZ)" '
    def package($name; $version; $licence):
      {SPDXID: "SPDXRef-\($name)", name: $name, versionInfo: $version, downloadLocation: "NOASSERTION",
       filesAnalyzed: false, licenseConcluded: $licence};
    def relation($from; $type; $to):
      {spdxElementId: "SPDXRef-\($from)", relationshipType: $type, relatedSpdxElement: "SPDXRef-\($to)"};
    [inputs | split(" ")] as $parts | {
      spdxVersion: "SPDX-2.3", dataLicense: "CC0-1.0", SPDXID: "SPDXRef-DOCUMENT",
      name: "\($name)-\($version)-\($arch)",
      documentNamespace: "https://podmend.io/spdx/\($name)-\($version)-\($arch)-\($sum)",
      creationInfo: {created: $created, creators: ["Tool: podmend-packaging-\($version)"]},
      packages: [
        package($name; $version; ["MIT", $parts[][2]] | unique | join(" AND "))
          + {licenseDeclared: "MIT", checksums: [{algorithm: "SHA256", checksumValue: $sum}]},
        ($parts[] | package(.[0]; .[1]; .[2]) + {supplier: "Organization: Debian", externalRefs: [{
          referenceCategory: "PACKAGE-MANAGER", referenceType: "purl",
          referenceLocator: "pkg:deb/debian/\(.[0])@\(.[1] | @uri)?arch=source&distro=debian-12"}]})],
      relationships: [relation("DOCUMENT"; "DESCRIBES"; $name), ($parts[] | relation($name; $relationship; .[0]))]}'
}
