{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sandgate.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 7420
        {{- if .Values.ssh.enabled }}
        - port: 7422
        {{- end }}
      {{- with .Values.networkPolicy.from }}
      from: {{ toJson . }}
      {{- else }}
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - {key: sandgate.gateway, operator: DoesNotExist}
      {{- end }}
{{- end }}
