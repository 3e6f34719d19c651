apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "quadrat.name" . }}
  labels: {{- include "quadrat.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- if not .Values.tokens.existingSecret }}
{{- $advice := "set tokens.existingSecret, or both tokens.token and tokens.readToken" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "quadrat.tokensSecret" . }}
  labels: {{- include "quadrat.labels" . | nindent 4 }}
data:
  token: {{ required $advice .Values.tokens.token | toString | b64enc | quote }}
  read-token: {{ required $advice .Values.tokens.readToken | toString | b64enc | quote }}
  {{- with .Values.tokens.ingestToken }}
  ingest-token: {{ toString . | b64enc | quote }}
  {{- end }}
{{- end }}
