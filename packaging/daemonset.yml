# `vmscope serve` on every node, for all of its pods. Build the image from Containerfile, and put
# its name below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: vmscope
spec:
  selector:
    matchLabels: {app: vmscope}
  template:
    metadata:
      labels: {app: vmscope}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: vmscope
          image: vmscope
          args:
            - serve
            # With the cgroupfs driver, the folder is kubepods.
            - --cgroup=pods=/host/cgroup/kubepods.slice
            - --metrics=exits
            - --listen=0.0.0.0:9477
            - --max-cpu=10
            - --max-memory=384M
            - --dump-dir=/dumps
            - --dump-on-exits=10000
          ports:
            - {name: http, containerPort: 9477}
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          # No limit on CPU: a throttled keeper could not close the probes in time.
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            - {name: dumps, mountPath: /dumps}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: dumps
          hostPath: {path: /var/lib/vmscope, type: DirectoryOrCreate}
