{{/* A StatefulSet's name may have 52 characters, of which the shard's suffix takes up to 19. */}}
{{- define "quadrat.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-quadrat") (contains "quadrat" .Release.Name) -}}
{{- if gt (len $name) 33 }}{{ fail (printf "the name %s is over 33 characters; shorten the release's" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "quadrat.tokensSecret" -}}
{{- .Values.tokens.existingSecret | default (print (include "quadrat.name" .) "-tokens") -}}
{{- end }}

{{- define "quadrat.labels" -}}
app.kubernetes.io/name: quadrat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
