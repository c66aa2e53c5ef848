"""The settings of a pod that Berth has no counterpart for."""

from placement.importers.fields import Fields

NOTED = (
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken"),
    *("dnsPolicy", "enableServiceLinks", "hostname", "subdomain"),
)
# Settings of a pod that Berth has only one value of: that value, and the harm of any other.
FIXED = {
    "restartPolicy": ("Always", "Berth would restart it whenever it exits."),
    "schedulerName": ("default-scheduler", "Berth's own scheduler would place it."),
}
HARMS = {
    "hostAliases": "The container would not know these host names.",
    "dnsConfig": "The container would use the host's name servers and search domains.",
    "runtimeClassName": "The container would run with the engine's usual runtime and isolation.",
}
HOST_NAMESPACES = {"hostNetwork": "network", "hostPID": "processes", "hostIPC": "shared memory"}


def check_pod(pod: Fields, *, restarts: bool = True) -> None:
    pod.note(*NOTED)
    why = "Not imported: set `run.registry_login`, or log the hosts in to the registry."
    pod.note("imagePullSecrets", why=why)
    for name, (usual, harm) in FIXED.items():
        if (restarts or name != "restartPolicy") and pod.text(name) not in (None, usual):
            pod.refuse(name, harm)
    for name in filter(pod.has, HARMS):
        pod.refuse(name, HARMS[name])
    for name in filter(pod.flag, HOST_NAMESPACES):
        pod.refuse(name, f"The container would not share the host's {HOST_NAMESPACES[name]}.")
