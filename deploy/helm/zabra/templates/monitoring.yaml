{{- $metrics := .Values.metrics -}}
{{- if and $metrics.serviceMonitor.enabled (not $metrics.enabled) }}{{ fail "metrics.serviceMonitor.enabled needs metrics.enabled" }}{{ end -}}
{{- if and $metrics.prometheusRule.enabled (not $metrics.serviceMonitor.enabled) }}{{ fail "metrics.prometheusRule.enabled needs metrics.serviceMonitor.enabled" }}{{ end -}}
{{- if $metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zabra.name" . }}-metrics
  labels:
    {{- include "zabra.release" . | nindent 4 }}
    app.kubernetes.io/component: metrics
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9141", prometheus.io/path: /metrics}
spec:
  # A member that serves no clients is the one to watch.
  publishNotReadyAddresses: true
  selector: {{- include "zabra.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: 9141, targetPort: metrics}
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{ include "zabra.selector" . | fromYaml | merge (deepCopy $metrics.serviceMonitor.additionalLabels) | toJson }}
spec:
  selector:
    matchLabels:
      {{- include "zabra.release" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http-metrics
      {{- with $metrics.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "zabra.job" . }}}
{{- end }}
{{- if $metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{ include "zabra.selector" . | fromYaml | merge (deepCopy $metrics.prometheusRule.additionalLabels) | toJson }}
{{- $rules := .Files.Get "alerts.yml" | replace `job=~"zabra.*"` (printf "job=%q" (include "zabra.job" .)) | fromYaml }}
spec:
  groups: {{ required "alerts.yml is a link to deploy/alerts.yml, and this copy of the chart has lost it" $rules.groups | toJson }}
{{- end }}
