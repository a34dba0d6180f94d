apiVersion: v1
kind: Service
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sandgate.selector" . | nindent 4 }}
  ports:
    - name: {{ ternary "https" "http" .Values.tls.enabled }}
      port: {{ .Values.service.httpPort }}
      targetPort: http
    {{- if .Values.ssh.enabled }}
    - name: ssh
      port: {{ .Values.service.sshPort }}
      targetPort: ssh
    {{- end }}
