apiVersion: v1
kind: Secret
metadata: {name: app-zookeeper-client-auth}
stringData: {server-password: hunter2, client-password: hunter2}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app-zookeeper}
spec:
  replicas: 3
  serviceName: app-zookeeper-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/name: zookeeper, app.kubernetes.io/instance: app, app.kubernetes.io/component: zookeeper}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: zookeeper
          image: zookeeper
          ports: [{name: client, containerPort: 2181}]
          env:
            - {name: ZOO_ENABLE_AUTH, value: "yes"}
            - {name: ZOO_DATA_LOG_DIR, value: /log}
            - {name: ZOO_HEAP_SIZE, value: "1024"}
  volumeClaimTemplates:
    {{- range list "data" "data-log" }}
    - metadata: {name: {{ . }}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
    {{- end }}
