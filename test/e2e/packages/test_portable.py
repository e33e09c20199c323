"""The portable program on nodes unlike the one that built it, and the plain build's check for old libraries."""

import os
import re
import subprocess

import pytest

from harness import HOG, REPOSITORY, pod, wait_for
from harness.identities import encode, identities_on
from harness.package import PORTABLE_PROGRAM

FOLDER = "/opt/elsewhere"
PROGRAM = f"{FOLDER}/podmend"
STORES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
          "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem"]

# As on a node in FIPS mode. No algorithm is left to an OpenSSL that lacks the module.
FIPS_CONFIG = "openssl_conf = init\n[init]\nalg_section = algorithms\n[algorithms]\ndefault_properties = fips=yes\n"

DEBIAN_11 = """. test/rig/lib/common.sh; . test/rig/lib/debian.sh; cd "$0"
unpack_packages bullseye libsystemd0 libgcrypt20 libgpg-error0 liblz4-1 liblzma5 libzstd1"""


@pytest.fixture
def identities(node, tmp_path):
    with identities_on(node, tmp_path) as identities:
        yield identities
    node.remove(FOLDER, "/etc/pki", *STORES)


def run(*command, **options):
    return subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=REPOSITORY,
                          **options)


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def from_conda(folder, *arguments):
    succeed("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", *arguments)


def copy_to(node, source, target):
    node.sh('mkdir -p "$1"; tar -C "$1" -x', target, input=subprocess.check_output(["tar", "-C", source, "-c", "."]))


def use_program(node, program, loader=""):
    node.write(PROGRAM, program.read_bytes(), 0o755)
    node.podmend.drop_in(f"[Service]\nExecStart=\nExecStart={loader} {PROGRAM} run")


def restart_until(node, words=None):
    """Until it has the pods from the API server, or says these words of it."""
    def reached():
        source = node.podmend.status()["sources"]["pods"]
        return not source["up"] and words in (source.get("detail") or "") if words else source["up"]

    node.podmend.restart()
    wait_for(reached, f"status to say {words or 'up'}")


def check_reports(node):
    crashed = node.create(pod("crashed", "exit 3", restartPolicy="Never"))
    hog = node.create(pod("hog", HOG, restartPolicy="Never"))
    node.podmend.wait_journal(PODMEND_EVENT="ContainerFailed", POD_UID=crashed.uid, EXIT_CODE=3)
    node.podmend.wait_journal(PODMEND_EVENT="OOMKilled", POD_UID=hog.uid)
    wait_for(lambda: node.audit(verb="patch", name=hog.name, subresource="status", code=200), "its patch")
    sources = node.podmend.status()["sources"]
    assert all(source["up"] for source in sources.values())
    assert sources["oom"]["detail"] == "eBPF" and "events" in sources["runtime"]["detail"]


def libraries(node):
    return set(re.findall(r"/\S+\.so\S*", node.read(f"/proc/{node.podmend.pid()}/maps")))


def test_the_version_lists_what_is_linked_in(packages):
    first, _, *rest = succeed(PORTABLE_PROGRAM, "--version").splitlines()
    assert re.fullmatch(r"podmend \d+\.\d+\.\d+-1", first)
    versions = dict(re.fullmatch(r"  (\S+) (\S+) \(\S+\)", line).groups() for line in rest)
    assert set(versions) == {"cjson", "curl", "elfutils", "libbpf", "libyaml", "nghttp2", "openssl", "protobuf-c",
                             "zlib"}
    # The libraries' own words for it.
    program = PORTABLE_PROGRAM.read_bytes()
    assert f"OpenSSL {versions['openssl'].split('-')[0]} ".encode() in program
    assert f"\0{versions['curl'].split('-')[0]}\0".encode() in program or \
        f"libcurl/{versions['curl'].split('-')[0]}".encode() in program


def test_a_program_that_needs_more_is_refused(tmp_path):
    source = "#include <stdlib.h>\n#include <math.h>\nint main(void) { return (int)cos(arc4random()); }"
    succeed("gcc", "-x", "c", "-", "-no-pie", "-lm", "-o", tmp_path / "greedy", input=source)
    result = run("packaging/check-program", tmp_path / "greedy")
    assert result.returncode == 1
    for words in "needs libm.so.6", "needs GLIBC_2.36, for: arc4random", "is not position-independent":
        assert words in result.stdout


def test_the_plain_build_names_each_library_that_is_too_old(tmp_path):
    for name, version in ("libbpf", "0.5.0"), ("libcurl", "7.76.1"):
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription: old\nVersion: {version}\n")
    result = run("cmake", "-G", "Ninja", "-B", tmp_path / "build", env={**os.environ, "PKG_CONFIG_PATH": str(tmp_path)})
    assert result.returncode != 0
    assert "libbpf 1.0 or later is needed, and pkg-config finds 0.5.0" in result.stdout
    assert "libcurl 7.87 or later is needed, and pkg-config finds 7.76.1" in result.stdout


def test_each_distributions_store_is_found_and_its_openssl_config_ignored(packages, node, identities):
    use_program(node, PORTABLE_PROGRAM)
    node.write(f"{FOLDER}/openssl.cnf", FIPS_CONFIG)
    assert node.run("env", f"OPENSSL_CONF={FOLDER}/openssl.cnf", "openssl", "sha256", check=False).returncode != 0
    node.podmend.environment(OPENSSL_CONF=f"{FOLDER}/openssl.cnf")

    identities.use(identities.kubeconfig({"token": node.token}, {"certificate-authority-data": None}))
    restart_until(node, "no certificate store")
    for store in STORES:
        node.remove(*STORES)
        node.write(store, identities.authority)
        restart_until(node)

    stranger, _ = identities.issue("stranger")
    identities.use(identities.kubeconfig({"token": node.token}, {"certificate-authority-data": encode(stranger)}))
    restart_until(node, "SSL certificate problem")


@pytest.mark.full
def test_the_daemon_runs_on_glibc_2_34_and_libsystemd_247(packages, node, identities, tmp_path):
    from_conda(tmp_path / "conda", "sysroot_linux-64=2.34")
    (tmp_path / "debian").mkdir()
    succeed("bash", "-ec", DEBIAN_11, tmp_path / "debian")
    copy_to(node, tmp_path / "debian/usr/lib/x86_64-linux-gnu", FOLDER)
    for name in "libc.so.6", "ld-linux-x86-64.so.2", "libpthread.so.0", "librt.so.1":
        library = tmp_path / "conda/x86_64-conda-linux-gnu/sysroot/lib64" / name
        node.write(f"{FOLDER}/{name}", library.read_bytes(), 0o755)
    loader = f"{FOLDER}/ld-linux-x86-64.so.2 --library-path {FOLDER}"
    assert "version 2.34" in node.sh(f"{loader} {FOLDER}/libc.so.6")

    use_program(node, PORTABLE_PROGRAM, loader)
    restart_until(node)
    check_reports(node)
    assert f"{FOLDER}/libsystemd.so.0.30.0" in libraries(node)  # that of systemd 247
    assert all(path.startswith(FOLDER) for path in libraries(node))
    node.sh(f"{loader} {PROGRAM} doctor")
