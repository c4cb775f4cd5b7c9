# Three voters. Clients connect to zabra:2181. It needs Kubernetes 1.28 or later,
# for the pod-index label, and an image built from the Dockerfile beside it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: zabra
data:
  zoo.cfg: |
    tickTime=2000
    dataDir=/data
    clientPort=2181
    maxClientCnxns=0
    quorumListenOnAllIPs=true
    4lw.commands.whitelist=ruok,srvr,mntr
    server.0=zabra-0.zabra-peers:2888:3888
    server.1=zabra-1.zabra-peers:2888:3888
    server.2=zabra-2.zabra-peers:2888:3888
---
apiVersion: v1
kind: Service
metadata:
  name: zabra-peers
spec:
  clusterIP: None
  # A member is ready only once it has found the others.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: zabra}
  ports:
    - {name: quorum, port: 2888}
    - {name: admin, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: zabra
spec:
  selector: {app.kubernetes.io/name: zabra}
  ports:
    - {name: client, port: 2181}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zabra
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: zabra}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zabra
spec:
  serviceName: zabra-peers
  replicas: 3
  # In order, the first would wait for ever for a quorum.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: zabra}
  template:
    metadata:
      labels: {app.kubernetes.io/name: zabra}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: zabra}
      containers:
        - name: zabra
          image: zabra:0.1.0
          args: ["--id", "$(POD_INDEX)", "/conf/zoo.cfg"]
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}
          ports:
            - {name: client, containerPort: 2181}
            - {name: quorum, containerPort: 2888}
            - {name: admin, containerPort: 8080}
          # Loading or importing a large tree must not count as a hang.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /conf, readOnly: true}
      volumes:
        - name: config
          configMap: {name: zabra}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
