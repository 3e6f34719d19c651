{{/*
The pod of either server. Takes `root`, `role` (shard or merge), `env`, and `labels`, which the pod
shares only with its replicas.
*/}}
{{- define "quadrat.pod" -}}
{{- $values := .root.Values -}}
{{- $own := get $values .role -}}
{{- $store := $values.store -}}
{{- $tls := $values.tls.existingSecret -}}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty $tls)) -}}
{{- if eq (empty $store.url) (empty $store.existingClaim) -}}
{{- fail "set one of store.url and store.existingClaim" -}}
{{- end -}}
{{- if and $store.url (not (hasPrefix "s3://" $store.url)) -}}
{{- fail "store.url must start with s3://; for a folder, set store.existingClaim" -}}
{{- end -}}
{{- $env := dict
  "QUADRAT_STORE" ($store.url | default "/store")
  "QUADRAT_LISTEN" "0.0.0.0:7420"
  "QUADRAT_HTTP" "0.0.0.0:7421"
  "QUADRAT_TOKEN_FILE" "/secrets/tokens/token"
  "QUADRAT_READ_TOKEN_FILE" "/secrets/tokens/read-token"
  "QUADRAT_LOG_FORMAT" "json"
  "QUADRAT_DRAIN_DELAY" (print $values.drain.delaySeconds "s")
  "QUADRAT_DRAIN_TIMEOUT" (print $values.drain.timeoutSeconds "s") -}}
{{- with $own.memoryBudget -}}
{{- $_ := set $env "QUADRAT_MEMORY_BUDGET" . -}}
{{- end -}}
{{- if $store.instanceCredentials -}}
{{- $_ := set $env "QUADRAT_INSTANCE_CREDENTIALS" "true" -}}
{{- end -}}
{{- if $tls -}}
{{- $env = merge $env (dict
  "QUADRAT_TLS_CERT" "/secrets/tls/tls.crt"
  "QUADRAT_TLS_KEY" "/secrets/tls/tls.key"
  "QUADRAT_TLS_CA" "/secrets/tls/ca.crt") -}}
{{- end -}}
metadata:
  labels: {{- toYaml .labels | nindent 4 }}
  {{- $annotations := deepCopy $own.podAnnotations }}
  {{- if not $values.tokens.existingSecret }}
  {{- /* Servers read their tokens at start-up, so new ones need new pods. */}}
  {{- $_ := set $annotations "quadrat/tokens" (toJson $values.tokens | sha256sum) }}
  {{- end }}
  annotations: {{- toYaml $annotations | nindent 4 }}
spec:
  serviceAccountName: {{ include "quadrat.name" .root }}
  automountServiceAccountToken: false
  # A Service's variables would start with QUADRAT_, as flags' do.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add $values.drain.delaySeconds $values.drain.timeoutSeconds 5 }}
  imagePullSecrets: {{ toJson $values.imagePullSecrets }}
  nodeSelector: {{ toJson $own.nodeSelector }}
  tolerations: {{ toJson $own.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  affinity:
    podAntiAffinity:
      {{- $replicas := dict "matchLabels" .labels }}
      {{- $node := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $replicas }}
      {{- $zone := dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $replicas }}
      {{- if eq $own.antiAffinity "required" }}
      requiredDuringSchedulingIgnoredDuringExecution: {{- list $node | toYaml | nindent 8 }}
      {{- end }}
      preferredDuringSchedulingIgnoredDuringExecution:
        {{- range list $node $zone }}
        - weight: 100
          podAffinityTerm: {{- toYaml . | nindent 12 }}
        {{- end }}
  containers:
    - name: {{ .role }}
      image: {{ required "set image to the one that you built and pushed" $values.image | quote }}
      args: [{{ .role }}-server]
      env:
        {{- range $name, $value := mergeOverwrite $env .env $values.env $own.env }}
        - name: {{ $name | quote }}
          {{- /* As JSON, a large number has no exponent. */}}
          value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
        {{- end }}
        {{- if eq .role "merge" }}
        # Not a file, as the other tokens are, since the Secret may lack this key.
        - name: QUADRAT_INGEST_TOKEN
          valueFrom:
            secretKeyRef:
              name: {{ include "quadrat.tokensSecret" .root | quote }}
              key: ingest-token
              optional: true
        {{- end }}
      {{- with $store.credentialsSecret }}
      envFrom:
        - secretRef: {name: {{ quote . }}}
      {{- end }}
      ports:
        - {name: grpc, containerPort: 7420}
        - {name: http, containerPort: 7421}
        {{- if and (eq .role "merge") $own.postgres }}
        - {name: postgres, containerPort: 7432}
        {{- end }}
      # /healthz answers while a shard server indexes, however long that takes.
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        {{- if eq .role "shard" }}
        # Time for DNS caches to expire, so that merge servers use this pod before its replica may
        # go. `minReadySeconds` would not do: a drain ignores it, and so may a Parallel update.
        initialDelaySeconds: 40
        {{- end }}
        periodSeconds: 2
        timeoutSeconds: 2
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
        {{- if $tls }}
        - {name: tls, mountPath: /secrets/tls, readOnly: true}
        {{- end }}
        {{- if $store.existingClaim }}
        - {name: store, mountPath: /store}
        {{- end }}
        {{- if eq .role "shard" }}
        - {name: cache, mountPath: /cache}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - name: tokens
      secret: {secretName: {{ include "quadrat.tokensSecret" .root | quote }}}
    {{- with $tls }}
    - name: tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- with $store.existingClaim }}
    - name: store
      persistentVolumeClaim: {claimName: {{ quote . }}}
    {{- end }}
    {{- if and (eq .role "shard") (not $own.cache.persistent) }}
    - name: cache
      emptyDir: {sizeLimit: {{ quote $own.cache.size }}}
    {{- end }}
{{- end }}

{{/* Lets one of a group of replicas be evicted at a time. Takes `name` and `labels`. */}}
{{- define "quadrat.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  labels: {{- toYaml .labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml .labels | nindent 6 }}
{{- end }}
