"""The mini Kubernetes cluster, as its admin sees it."""

import json
import subprocess

from tests.integration.minis import Mini

STORAGE = "/var/lib/claim"  # on the node
CLAIM = """
apiVersion: v1
kind: PersistentVolume
metadata: {name: shared}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  hostPath: {path: %s}
  claimRef: {namespace: research, name: shared}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
  volumeName: shared
"""


class Kube(Mini):
    def admin(self, *words, stdin=""):
        kubectl = ["kubectl", "--namespace=research", *words, *["--filename=-"] * bool(stdin)]
        command = ["docker", "exec", "--interactive", self.login.id, *kubectl]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def with_keys(self, **keys):
        """Gives a site whose `kubernetes` table has these too."""
        return self.variant("kube", kubernetes=self.keys["kubernetes"] | keys)

    def share(self, folder):
        """Makes the site `mounting`, where jobs may mount that folder."""
        self.admin("apply", stdin=CLAIM % folder)
        volumes = {"volumes": {str(folder): "claim:shared"}}
        self.variant("mounting", kubernetes=self.keys["kubernetes"] | volumes)

    def objects(self, user=None, kinds="jobs,pods,services,secrets"):
        """Those of the user's latest run, or of any run."""
        label = "packjob/run" + (f"={user.latest.resolve().name}" if user else "")
        return json.loads(self.admin("get", kinds, f"--selector={label}", "--output=json"))["items"]

    def evict(self, user):
        (*_, pod) = (p for p in self.objects(user, "pods") if p["status"]["phase"] == "Running")
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/research/pods/{name}/eviction"
        self.admin("create", f"--raw={path}", stdin=json.dumps(eviction))
