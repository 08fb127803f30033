apiVersion: v1
kind: Service
metadata:
  name: {{ include "shadowplan.name" . }}
  labels: {{- include "shadowplan.labels" . | nindent 4 }}
spec:
  selector: {{- include "shadowplan.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9464, targetPort: http}
