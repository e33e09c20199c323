"""The ordinary workload that the incidents befall: a web server, its Service and its disruption budget."""

from collections.abc import Callable

from harness import deployment
from harness.fleet import spread
from harness.recovery import Json

NAME = "web"
PORT = 8080
REPLICAS = 3
MARKER = "FATAL-LAST-WORDS"
CRASH_ONCE, CRASH_IN_A_ROW = "USR2", "USR1"  # signals

SERVER = """
fatal() {{ echo "{marker}: $1"; exit 1; }}
pause() {{ sleep "$1" & wait $!; }}
trap 'exit 0' TERM
trap 'fatal "a bad request"' USR2
trap 'echo {more_crashes} >/data/crashes; fatal "a bad request"' USR1
echo starting
left=$(cat /data/crashes 2>/dev/null || echo 0)
if [ "$left" -gt 0 ]; then echo $((left - 1)) >/data/crashes; fatal "the bad request again"; fi
mkdir -p /tmp/www; echo ok >/tmp/www/index.html
{before}
httpd -f -p {port} -h /tmp/www &
{serving}
"""


def server(before: str = "", serving: str = "wait", crashes: int = 3) -> str:
    """A script. It runs `before`, opens its port and runs `serving`. CRASH_IN_A_ROW ends `crashes` runs in its pod."""
    return SERVER.format(marker=MARKER, more_crashes=crashes - 1, before=before, port=PORT, serving=serving)


def probe(period: int, path: str = "/") -> Json:
    return {"httpGet": {"path": path, "port": PORT}, "periodSeconds": period, "timeoutSeconds": 3}


def mount(name: str) -> Json:
    return {"name": name, "mountPath": f"/{name}"}


def web(script: str = server(), *, kind: Callable[..., Json] = deployment, liveness: bool = True,
        volume: Json | None = None, app: Json | None = None, **options: object) -> Json:
    """Options are those of the harness's workloads. /data is an emptyDir, and `volume` is mounted under its name."""
    volumes = [{"name": "data", "emptyDir": {}}, *([volume] if volume else [])]
    fields = {"readinessProbe": probe(3), **({"livenessProbe": probe(10)} if liveness else {}),
              "lifecycle": {"preStop": {"exec": {"command": ["sleep", "3"]}}},
              "volumeMounts": [mount(each["name"]) for each in volumes], **(app or {})}
    manifest = kind(NAME, script, app=fields, volumes=volumes, terminationGracePeriodSeconds=30, **options)
    if manifest["kind"] != "DaemonSet":
        preference, = spread(NAME)["topologySpreadConstraints"]
        manifest["spec"]["replicas"] = REPLICAS
        manifest["spec"]["template"]["spec"]["topologySpreadConstraints"] = [
            {**preference, "whenUnsatisfiable": "ScheduleAnyway"}]
    return manifest


def service() -> Json:
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": NAME},
            "spec": {"selector": {"app": NAME}, "ports": [{"port": PORT}]}}
