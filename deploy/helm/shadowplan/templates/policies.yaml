apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shadowplan.name" . }}-policies
  labels: {{- include "shadowplan.labels" . | nindent 4 }}
data:
  trust-roots.json: {{ required "trustRoots is required: give it with --set-file" .Values.trustRoots | toJson }}
  {{- with .Values.baseline }}
  baseline.yaml: {{ toJson . }}
  {{- end }}
---
# A ConfigMap of its own, so that a candidate can come and go with no change to the pods.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shadowplan.name" . }}-candidates
  labels: {{- include "shadowplan.labels" . | nindent 4 }}
data:
  {{- range $name, $text := .Values.candidates }}
  {{ printf "%s.yaml" $name | quote }}: {{ toJson $text }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shadowplan.name" . }}-includes
  labels: {{- include "shadowplan.labels" . | nindent 4 }}
data: {{- toYaml .Values.includes | nindent 2 }}
