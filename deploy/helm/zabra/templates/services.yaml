apiVersion: v1
kind: Service
metadata:
  name: {{ include "zabra.headless" . }}
  labels: {{- include "zabra.selector" . | nindent 4 }}
spec:
  clusterIP: None
  # A member is ready only once it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "zabra.selector" . | nindent 4 }}
  ports:
    - {name: tcp-client, port: 2181, targetPort: client}
    {{- if .Values.tls.client.enabled }}
    - {name: tcp-client-tls, port: 3181, targetPort: client-tls}
    {{- end }}
    - {name: tcp-follower, port: 2888, targetPort: follower}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "zabra.name" . }}
  labels: {{- include "zabra.selector" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "zabra.selector" . | nindent 4 }}
  ports:
    - {name: tcp-client, port: 2181, targetPort: client}
    {{- if .Values.tls.client.enabled }}
    - {name: tcp-client-tls, port: 3181, targetPort: client-tls}
    {{- end }}
