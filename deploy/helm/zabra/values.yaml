# The names and the meanings are those of Bitnami's ZooKeeper chart. A value that
# is not in this file is refused, so that none is lost.

# The image of "make image", in a registry of yours.
image:
  registry: ""
  repository: zabra-zookeeper
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# Everything is named <release>-zookeeper, or as the release is if that holds the name.
nameOverride: zookeeper
fullnameOverride: ""
clusterDomain: cluster.local

# An upgrade may change it by one.
replicaCount: 3
# The id of pod 0.
minServerId: 1
podManagementPolicy: Parallel

tickTime: 2000
initLimit: 10
syncLimit: 5
maxClientCnxns: 60
maxSessionTimeout: 40000
fourlwCommandsWhitelist: srvr, mntr, ruok
listenOnAllIPs: false
autopurge:
  snapRetainCount: 10
  purgeInterval: 1
# Empty leaves these two to the server.
preAllocSize: ""
snapCount: ""
logLevel: INFO
# Its -D properties count.
jvmFlags: ""
# Where to mount a second claim, for the log.
dataLogDir: ""
# Any other key, as in {name: ZOO_CFG_enforceQuota, value: "true"}.
extraEnvVars: []

# The server keeps within the limit, and refuses writes that would grow the tree past
# its part: 384 MiB of 1 GiB. See docs/limits.md. The request is the limit, so that
# a node under pressure does not pick a member first.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# Users and passwords are lists, with commas. An empty password keeps the one
# that the release's secret has.
auth:
  client:
    enabled: false
    serverUsers: ""
    serverPasswords: ""
    # For zkCli.sh in the pod.
    clientUser: ""
    clientPassword: ""
    # With the keys server-password and client-password.
    existingSecret: ""
  quorum:
    enabled: false
    serverUsers: ""
    serverPasswords: ""
    learnerUser: ""
    learnerPassword: ""
    # With the keys quorum-server-password and quorum-learner-password.
    existingSecret: ""

# existingSecret holds tls.key, tls.crt and ca.crt. Or it holds zookeeper.keystore.jks and
# zookeeper.truststore.jks, and passwordsSecretName has keystore-password and truststore-password.
tls:
  client: {enabled: false, auth: none, existingSecret: "", passwordsSecretName: ""}
  quorum: {enabled: false, auth: none, existingSecret: "", passwordsSecretName: ""}

persistence:
  enabled: true
  storageClass: ""
  accessModes: [ReadWriteOnce]
  size: 8Gi
  # A claim is named <claimName>-<pod>.
  claimName: data
  # With "official" the volume is dataDir itself, as it was at /data. Bitnami's has it in data/.
  layout: bitnami
  dataLogDir:
    size: 8Gi
    claimName: data-log

podSecurityContext:
  fsGroup: 1001
  fsGroupChangePolicy: OnRootMismatch
containerSecurityContext:
  runAsUser: 1001
  runAsGroup: 1001
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

service:
  type: ClusterIP
  annotations: {}
  headless:
    # What follows the name, in place of "headless".
    servicenameOverride: ""

networkPolicy:
  enabled: true
  # If false, a client's pod needs the label <name>-client: "true".
  allowExternal: true
  extraIngress: []

pdb:
  create: true

metrics:
  enabled: false
  serviceMonitor: {enabled: false, interval: 30s, additionalLabels: {}}
  # The rules of alerts.yml. They need the ServiceMonitor, which names the job.
  prometheusRule: {enabled: false, additionalLabels: {}}

podLabels: {}
podAnnotations: {}
# If empty, members prefer different nodes.
affinity: {}
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []

# What the checks of a takeover from ZooKeeper may let change, such as [JVMFLAGS, clientPort, claims].
takeoverMayChange: []

# Of these, imageRegistry, imagePullSecrets, storageClass and defaultStorageClass count.
global: {}
