# One daemon on each node. Before applying it, build an image with allocbpf on its PATH, name it
# below, and make the token:
#   kubectl create namespace allocbpf
#   kubectl label namespace allocbpf pod-security.kubernetes.io/enforce=privileged
#   kubectl -n allocbpf create secret generic allocbpf --from-literal=token="$(head -c 24 /dev/urandom | base64)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: allocbpf
  namespace: allocbpf
data:
  daemon.ini: |
    [daemon]
    listen = 0.0.0.0:9464
    token-file = /etc/allocbpf/secret/token
    max-memory = 256M
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: allocbpf
  namespace: allocbpf
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: allocbpf}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allocbpf}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # The kubelet gives this class the OOM score that lets it outlive the pods that it watches.
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      tolerations:
        - operator: Exists
      containers:
        - name: allocbpf
          image: allocbpf:0.1.0
          command: [allocbpf, daemon, --config, /etc/allocbpf/config/daemon.ini]
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - {name: http, containerPort: 9464}
          readinessProbe:
            tcpSocket: {port: http}
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            # Above max-memory, for the files that it maps.
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/allocbpf/config, readOnly: true}
            - {name: secret, mountPath: /etc/allocbpf/secret, readOnly: true}
            - {name: state, mountPath: /var/lib/allocbpf}
      volumes:
        - name: config
          configMap: {name: allocbpf}
        - name: secret
          secret: {secretName: allocbpf, defaultMode: 0400}
        - name: state
          hostPath: {path: /var/lib/allocbpf, type: DirectoryOrCreate}
