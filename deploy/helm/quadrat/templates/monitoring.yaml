{{- $name := include "quadrat.name" . -}}
{{- $labels := merge (include "quadrat.labels" . | fromYaml) .Values.monitoring.labels -}}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  # The alerts look for the job `quadrat`.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "quadrat.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      authorization:
        credentials: {name: {{ include "quadrat.tokensSecret" . | quote }}, key: read-token}
      {{- with .Values.tls.existingSecret }}
      scheme: https
      tlsConfig:
        serverName: {{ $name }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- nindent 2 . }}
{{- end }}
