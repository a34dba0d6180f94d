{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sandgate.metadata" . | nindent 2 }}
spec:
  # Only one gateway at a time can own the state directory.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "sandgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "sandgate.selector" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ merge (dict "checksum/config" (include "sandgate.config" . | sha256sum)) (.Values.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ include "sandgate.name" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false # A Service's SANDGATE_* variables could be taken for settings.
      terminationGracePeriodSeconds: {{ include "sandgate.graceSeconds" . }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10000
        runAsGroup: 10000
        fsGroup: 10000
        fsGroupChangePolicy: OnRootMismatch # Otherwise each start opens the keys to the group.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: gateway
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: [serve, --config, /etc/sandgate/sandgate.yaml]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: SANDGATE_STATE_DIR # The image's own would override the file.
              value: {{ include "sandgate.stateDir" . }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7420}
            {{- if .Values.ssh.enabled }}
            - {name: ssh, containerPort: 7422}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/sandgate}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/sandgate, readOnly: true}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range $i, $name := .Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          persistentVolumeClaim:
            claimName: {{ include "sandgate.claim" . | quote }}
        - name: tmp
          emptyDir: {}
        - name: config
          configMap:
            name: {{ include "sandgate.name" . }}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ include "sandgate.tlsSecret" . | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- range $i, $name := .Values.secrets }}
        - name: secret-{{ $i }}
          secret:
            secretName: {{ quote $name }}
            defaultMode: 288 # 0440
        {{- end }}
