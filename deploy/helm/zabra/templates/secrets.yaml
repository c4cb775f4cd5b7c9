{{- $client := .Values.auth.client -}}
{{- $quorum := .Values.auth.quorum -}}
{{- $given := dict
  "client" (dict "server-password" $client.serverPasswords "client-password" $client.clientPassword)
  "quorum" (dict "quorum-server-password" $quorum.serverPasswords "quorum-learner-password" $quorum.learnerPassword) -}}
{{- range $side, $auth := .Values.auth }}
{{- if and $auth.enabled (not $auth.existingSecret) }}
{{- $name := printf "%s-%s-auth" (include "zabra.name" $) $side }}
{{- $kept := lookup "v1" "Secret" $.Release.Namespace $name | dig "data" dict }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "zabra.selector" $ | nindent 4 }}
data:
  {{- range $key, $password := get $given $side }}
  {{- $encoded := b64enc $password | default (get $kept $key) }}
  {{- if $encoded }}
  {{ $key }}: {{ quote $encoded }}
  {{- else if or (ne $key "client-password") $auth.clientUser }}
  {{- fail (printf "auth.%s has no %s: give the passwords, or existingSecret" $side $key) }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
