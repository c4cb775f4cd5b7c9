{{- if .Values.pdb.create }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{- include "zabra.selector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "zabra.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{- include "zabra.selector" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "zabra.release" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 2181
        {{- if .Values.tls.client.enabled }}
        - port: 3181
        {{- end }}
        {{- if .Values.metrics.enabled }}
        - port: 9141
        {{- end }}
      {{- if not .Values.networkPolicy.allowExternal }}
      from:
        - podSelector:
            matchLabels: {{- include "zabra.release" . | nindent 14 }}
        - podSelector:
            matchLabels:
              {{ include "zabra.name" . }}-client: "true"
      {{- end }}
    - ports:
        - port: 2888
      from:
        - podSelector:
            matchLabels: {{- include "zabra.release" . | nindent 14 }}
    {{- range .Values.networkPolicy.extraIngress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
