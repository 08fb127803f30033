{{/* Leaves room for a suffix within Kubernetes' 63 characters. */}}
{{- define "shadowplan.name" -}}
{{- ternary .Release.Name (printf "%s-shadowplan" .Release.Name) (contains "shadowplan" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "shadowplan.selector" -}}
app.kubernetes.io/name: shadowplan
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "shadowplan.labels" -}}
{{ include "shadowplan.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The configuration file. Its paths lead into the volumes of the ConfigMaps. */}}
{{- define "shadowplan.config" -}}
{{- $fixed := dict "trustRoots" "/etc/shadowplan/policies/trust-roots.json" "candidates" "/etc/shadowplan/candidates" -}}
{{- if .Values.baseline }}{{ $_ := set $fixed "baseline" "/etc/shadowplan/policies/baseline.yaml" }}{{ end -}}
{{- $http := dict "listen" "0.0.0.0:9464" -}}
{{- if .Values.tokenSecret }}{{ $_ := set $http "token" (dict "env" "SHADOWPLAN_TOKEN") }}{{ end -}}
{{- mergeOverwrite (deepCopy .Values.config) $fixed (dict "http" $http) | toYaml -}}
{{- end -}}
