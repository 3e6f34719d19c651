{{- $name := include "quadrat.name" . -}}
{{- $all := merge (dict "app.kubernetes.io/component" "shard") (include "quadrat.labels" . | fromYaml) -}}
# Merge servers find every shard server, of every count, under this one name.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-shards
  labels: {{- toYaml $all | nindent 4 }}
spec:
  clusterIP: None
  # Merge servers judge readiness themselves, sooner than DNS could tell them.
  publishNotReadyAddresses: true
  selector: {{- toYaml $all | nindent 4 }}
  ports:
    - {name: grpc, port: 7420}
    - {name: http, port: 7421}
{{- range $count := .Values.shard.counts }}
{{- range $shard := until (int $count) }}
{{- $which := printf "%d-of-%d" $shard (int $count) }}
{{- $labels := merge (dict "quadrat/shard" $which) $all }}
{{- $env := dict "QUADRAT_SHARD" $shard "QUADRAT_SHARDS" $count "QUADRAT_CACHE" "/cache" }}
---
# One for each shard, so that an update takes one of its replicas at a time.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-shard-{{ $which }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  serviceName: {{ $name }}-shards
  replicas: {{ $.Values.shard.replicas }}
  podManagementPolicy: Parallel
  # Time for DNS caches to expire, so that merge servers use a new pod before the next one goes.
  minReadySeconds: 40
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template: {{- include "quadrat.pod" (dict "root" $ "role" "shard" "labels" $labels "env" $env) | nindent 4 }}
  {{- with $.Values.shard.cache }}
  {{- if .persistent }}
  # A retired cache would keep rows that are later erased from the store.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}
  volumeClaimTemplates:
    - metadata: {name: cache}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .size }}}
  {{- end }}
  {{- end }}
---
{{ include "quadrat.budget" (dict "name" (print $name "-shard-" $which) "labels" $labels) }}
{{- end }}
{{- end }}
