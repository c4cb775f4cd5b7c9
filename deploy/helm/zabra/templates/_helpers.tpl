{{- define "zabra.name" -}}
{{- $name := .Values.nameOverride | default "zookeeper" -}}
{{- .Values.fullnameOverride | default (contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name)) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "zabra.headless" -}}
{{- printf "%s-%s" (include "zabra.name" .) (.Values.service.headless.servicenameOverride | default "headless") | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "zabra.release" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "zookeeper" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* A StatefulSet's selector cannot change, so this is Bitnami's. */}}
{{- define "zabra.selector" -}}
{{ include "zabra.release" . }}
app.kubernetes.io/component: zookeeper
{{- end -}}

{{- define "zabra.job" -}}
zabra/{{ .Release.Namespace }}/{{ include "zabra.name" . }}
{{- end -}}

{{/* Helm reads a large number as a float, which it would print with an exponent. */}}
{{- define "zabra.number" -}}
{{ kindIs "float64" . | ternary (int64 .) . | quote }}
{{- end -}}

{{/* Bitnami's values have a switch among Kubernetes' fields. */}}
{{- define "zabra.securityContext" -}}
{{ dig "enabled" true . | ternary (omit . "enabled") dict | toJson }}
{{- end -}}
