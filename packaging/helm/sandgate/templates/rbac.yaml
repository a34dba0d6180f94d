apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
automountServiceAccountToken: false # The gateway's Pod asks for the token by itself.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get] # A WebSocket starts with a GET.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, get, list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "sandgate.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sandgate.name" . }}
    namespace: {{ .Release.Namespace | quote }}
