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
{{- $set := print $name "-shard-" $which }}
{{- /* Kubernetes refuses a change to a running set's policy or claim template. */}}
{{- $running := lookup "apps/v1" "StatefulSet" $.Release.Namespace $set }}
{{- $size := toString $.Values.shard.cache.size }}
{{- $claimed := dig "metadata" "annotations" "quadrat/cache-size" $size $running }}
{{- if ne $claimed $size }}
{{- fail (printf "%s claims caches of %s, and Kubernetes can't change that in place; to go to %s, follow \"Larger caches\" in docs/operations.md" $set $claimed $size) }}
{{- end }}
---
# One for each shard, so that an update takes one of its replicas at a time.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $set }}
  labels: {{- toYaml $labels | nindent 4 }}
  {{- if $.Values.shard.cache.persistent }}
  # As it was given: the claim template would read back 1024Mi as 1Gi.
  annotations: {quadrat/cache-size: {{ quote $size }}}
  {{- end }}
spec:
  serviceName: {{ $name }}-shards
  replicas: {{ $.Values.shard.replicas }}
  # Under Parallel, an update takes the last replica down even while the first is not ready.
  podManagementPolicy: {{ dig "spec" "podManagementPolicy" "OrderedReady" $running }}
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
{{ include "quadrat.budget" (dict "name" $set "labels" $labels) }}
{{- end }}
{{- end }}
