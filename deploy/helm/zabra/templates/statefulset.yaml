{{- include "zabra.checkTakeover" . -}}
{{- $v := .Values -}}
{{- $secrets := include "zabra.secrets" . | fromYaml -}}
{{- $claims := list (dict "name" $v.persistence.claimName "size" $v.persistence.size) -}}
{{- if $v.dataLogDir -}}
{{- $claims = append $claims (dict "name" $v.persistence.dataLogDir.claimName "size" $v.persistence.dataLogDir.size) -}}
{{- end -}}
{{- include "zabra.checkData" (dict "root" . "claims" $claims) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{- include "zabra.selector" . | nindent 4 }}
spec:
  serviceName: {{ include "zabra.headless" . }}
  replicas: {{ $v.replicaCount }}
  podManagementPolicy: {{ $v.podManagementPolicy }}
  selector:
    matchLabels: {{- include "zabra.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "zabra.selector" . | nindent 8 }}
        zabra: "true"
        {{- with $v.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/passwords: {{ include (print .Template.BasePath "/secrets.yaml") . | sha256sum }}
        {{- with $v.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{ include "zabra.securityContext" $v.podSecurityContext }}
      {{- with concat ($v.global.imagePullSecrets | default list) $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ if kindIs "map" . }}{{ quote .name }}{{ else }}{{ quote . }}{{ end }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick $v "affinity" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not $v.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "zabra.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: zookeeper
          image: {{ list ($v.global.imageRegistry | default $v.image.registry) $v.image.repository | compact | join "/" }}:{{ $v.image.tag }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          command: [/bin/bash, -ec, {{ .Files.Get "start.sh" | toJson }}, start.sh, {{ quote $v.minServerId }}]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.name}
            {{- $variables := include "zabra.variables" . | fromYaml }}
            {{- range $v.extraEnvVars }}{{ $_ := unset $variables .name }}
            - {{ toJson . }}
            {{- end }}
            {{- range $name, $value := $variables }}
            - {name: {{ $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: client, containerPort: 2181}
            - {name: follower, containerPort: 2888}
            {{- if $v.tls.client.enabled }}
            - {name: client-tls, containerPort: 3181}
            {{- end }}
            {{- if $v.metrics.enabled }}
            - {name: metrics, containerPort: 9141}
            {{- end }}
          # The admin port is on loopback only. Importing a large tree must not count as a hang.
          startupProbe:
            exec: {command: [wget, -Yoff, -qO-, "http://127.0.0.1:8080/healthz"]}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          livenessProbe:
            exec: {command: [wget, -Yoff, -qO-, "http://127.0.0.1:8080/healthz"]}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- if eq $v.podManagementPolicy "Parallel" }}
            exec: {command: [wget, -Yoff, -qO-, "http://127.0.0.1:8080/readyz"]}
            {{- else }}
            exec: {command: [/bin/bash, -ec, {{ .Files.Get "ready-in-order.sh" | toJson }}]}
            {{- end }}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson $v.resources }}
          securityContext: {{ include "zabra.securityContext" $v.containerSecurityContext }}
          volumeMounts:
            - {name: {{ $v.persistence.claimName }}, mountPath: /bitnami/zookeeper{{ if eq $v.persistence.layout "official" }}/data{{ end }}}
            {{- with $v.dataLogDir }}
            - {name: {{ $v.persistence.dataLogDir.claimName }}, mountPath: {{ quote . }}}
            {{- end }}
            - {name: generated, mountPath: /opt/bitnami/zookeeper/conf}
            {{- range $path, $_ := $secrets }}
            - {name: mounted{{ replace "/" "-" $path }}, mountPath: {{ $path }}, readOnly: true}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # It holds passwords.
        - {name: generated, emptyDir: {medium: Memory}}
        {{- range $path, $secret := $secrets }}
        - {name: mounted{{ replace "/" "-" $path }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if not $v.persistence.enabled }}
        {{- range $claims }}
        - {name: {{ .name }}, emptyDir: {}}
        {{- end }}
  {{- else }}
  volumeClaimTemplates:
    {{- range $claims }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: {{ .name }}
      spec:
        accessModes: {{ toJson $v.persistence.accessModes }}
        resources:
          requests: {storage: {{ quote .size }}}
        {{- with coalesce $v.global.storageClass $v.persistence.storageClass $v.global.defaultStorageClass }}
        storageClassName: {{ eq . "-" | ternary "" . | quote }}
        {{- end }}
    {{- end }}
  {{- end }}
