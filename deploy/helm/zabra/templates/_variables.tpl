{{/* The server's settings, as the variables of Bitnami's image. */}}
{{- define "zabra.variables" -}}
{{- $v := .Values -}}
{{- $servers := list -}}
{{- range until (int $v.replicaCount) -}}
{{- $servers = append $servers (printf "%s-%d.%s.%s.svc.%s:2888:3888::%d" (include "zabra.name" $) . (include "zabra.headless" $) $.Release.Namespace $v.clusterDomain (add . $v.minServerId)) -}}
{{- end -}}
ZOO_SERVERS: {{ join " " $servers | quote }}
ZOO_PORT_NUMBER: "2181"
ZOO_CFG_clientPort: "2181"
ZOO_TLS_PORT_NUMBER: "3181"
ZOO_DATA_LOG_DIR: {{ $v.dataLogDir | quote }}
ZOO_TICK_TIME: {{ include "zabra.number" $v.tickTime }}
ZOO_INIT_LIMIT: {{ include "zabra.number" $v.initLimit }}
ZOO_SYNC_LIMIT: {{ include "zabra.number" $v.syncLimit }}
ZOO_MAX_CLIENT_CNXNS: {{ include "zabra.number" $v.maxClientCnxns }}
ZOO_MAX_SESSION_TIMEOUT: {{ include "zabra.number" $v.maxSessionTimeout }}
ZOO_PRE_ALLOC_SIZE: {{ include "zabra.number" $v.preAllocSize }}
ZOO_SNAPCOUNT: {{ include "zabra.number" $v.snapCount }}
ZOO_AUTOPURGE_INTERVAL: {{ include "zabra.number" $v.autopurge.purgeInterval }}
ZOO_AUTOPURGE_RETAIN_COUNT: {{ include "zabra.number" $v.autopurge.snapRetainCount }}
ZOO_4LW_COMMANDS_WHITELIST: {{ $v.fourlwCommandsWhitelist | quote }}
ZOO_LISTEN_ALLIPS_ENABLED: {{ ternary "yes" "no" $v.listenOnAllIPs | quote }}
ZOO_LOG_LEVEL: {{ $v.logLevel | quote }}
JVMFLAGS: {{ $v.jvmFlags | quote }}
ZOO_ENABLE_ADMIN_SERVER: "yes"
ZOO_ADMIN_SERVER_ADDRESS: 127.0.0.1
ZOO_ADMIN_SERVER_PORT_NUMBER: "8080"
ZOO_ENABLE_PROMETHEUS_METRICS: {{ ternary "yes" "no" $v.metrics.enabled | quote }}
ZOO_PROMETHEUS_METRICS_PORT_NUMBER: "9141"
ALLOW_ANONYMOUS_LOGIN: {{ ternary "no" "yes" $v.auth.client.enabled | quote }}
ZOO_ENABLE_AUTH: {{ ternary "yes" "no" $v.auth.client.enabled | quote }}
{{- if $v.auth.client.enabled }}
ZOO_SERVER_USERS: {{ required "auth.client.enabled needs auth.client.serverUsers" $v.auth.client.serverUsers | quote }}
ZOO_SERVER_PASSWORDS_FILE: /secrets/client/server-password
{{- with $v.auth.client.clientUser }}
ZOO_CLIENT_USER: {{ quote . }}
ZOO_CLIENT_PASSWORD_FILE: /secrets/client/client-password
{{- end }}
{{- end }}
ZOO_ENABLE_QUORUM_AUTH: {{ ternary "yes" "no" $v.auth.quorum.enabled | quote }}
{{- if $v.auth.quorum.enabled }}
ZOO_QUORUM_SERVER_USERS: {{ required "auth.quorum.enabled needs auth.quorum.serverUsers" $v.auth.quorum.serverUsers | quote }}
ZOO_QUORUM_SERVER_PASSWORDS_FILE: /secrets/quorum/quorum-server-password
ZOO_QUORUM_LEARNER_USER: {{ required "auth.quorum.enabled needs auth.quorum.learnerUser" $v.auth.quorum.learnerUser | quote }}
ZOO_QUORUM_LEARNER_PASSWORD_FILE: /secrets/quorum/quorum-learner-password
{{- end }}
{{- range $side, $tls := $v.tls }}
{{- if $tls.enabled }}
ZOO_TLS_{{ upper $side }}_ENABLE: "true"
ZOO_TLS_{{ eq $side "client" | ternary "" "QUORUM_" }}CLIENT_AUTH: {{ $tls.auth | quote }}
{{- range $store := list "keystore" "truststore" }}
ZOO_TLS_{{ upper $side }}_{{ upper $store }}_FILE: /certs/{{ $side }}/zookeeper.{{ $store }}.jks
{{- if $tls.passwordsSecretName }}
ZOO_TLS_{{ upper $side }}_{{ upper $store }}_PASSWORD_FILE: /secrets/{{ $side }}-tls/{{ $store }}-password
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Each secret that the pod mounts, by its path. */}}
{{- define "zabra.secrets" -}}
{{- range $side, $auth := .Values.auth }}
{{- if $auth.enabled }}
/secrets/{{ $side }}: {{ $auth.existingSecret | default (printf "%s-%s-auth" (include "zabra.name" $) $side) | quote }}
{{- end }}
{{- end }}
{{- range $side, $tls := .Values.tls }}
{{- if $tls.enabled }}
/certs/{{ $side }}: {{ required (printf "tls.%s.enabled needs tls.%s.existingSecret" $side $side) $tls.existingSecret | quote }}
{{- with $tls.passwordsSecretName }}
/secrets/{{ $side }}-tls: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
