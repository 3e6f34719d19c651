{{- $name := include "quadrat.name" . -}}
{{- $labels := merge (dict "app.kubernetes.io/component" "merge") (include "quadrat.labels" . | fromYaml) -}}
{{- $env := dict "QUADRAT_SHARD_SERVERS" (print $name "-shards:7420") -}}
{{- if .Values.merge.postgres -}}
{{- $_ := set $env "QUADRAT_POSTGRES" "0.0.0.0:7432" -}}
{{- end -}}
{{- if .Values.tls.existingSecret -}}
{{- /* For `kubectl exec`: the certificate names the Service, and not 127.0.0.1. */ -}}
{{- $_ := set $env "QUADRAT_SERVER" (print "https://" $name ":7420") -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations: {{ toJson .Values.merge.service.annotations }}
spec:
  type: {{ .Values.merge.service.type }}
  selector: {{- toYaml $labels | nindent 4 }}
  ports:
    - {name: grpc, port: 7420}
    - {name: http, port: 7421}
    {{- if .Values.merge.postgres }}
    - {name: postgres, port: 7432}
    {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-merge
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ .Values.merge.replicas }}
  # A pod of a new protocol is not ready until shard servers are, and they may rebuild for hours.
  progressDeadlineSeconds: 86400
  strategy:
    {{- if eq .Values.merge.antiAffinity "required" }}
    # An extra pod may find no node of its own.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template: {{- include "quadrat.pod" (dict "root" . "role" "merge" "labels" $labels "env" $env) | nindent 4 }}
---
{{ include "quadrat.budget" (dict "name" (print $name "-merge") "labels" $labels) }}
