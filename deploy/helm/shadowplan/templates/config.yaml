apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "shadowplan.name" . }}-config
  labels: {{- include "shadowplan.labels" . | nindent 4 }}
data:
  shadowplan.yaml: |
    {{- include "shadowplan.config" . | nindent 4 }}
