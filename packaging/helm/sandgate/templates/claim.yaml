{{- if not .Values.state.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # It holds the id by which the sandboxes are found.
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.state.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.state.size }}
{{- end }}
