{{/* The name of the release's objects. */}}
{{- define "sandgate.name" -}}
{{- $name := .Release.Name | replace "." "-" -}}
{{- if and (contains "sandgate" $name) (regexMatch "^[a-z]" $name) }}{{ $name }}{{ else }}sandgate-{{ $name }}{{ end -}}
{{- end }}

{{/* A gateway knows its own Pod and claim by the first label, so no value changes it. */}}
{{- define "sandgate.selector" -}}
app.kubernetes.io/name: sandgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sandgate.metadata" -}}
name: {{ include "sandgate.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sandgate.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "sandgate.claim" -}}
{{ .Values.state.existingClaim | default (include "sandgate.name" .) }}
{{- end }}

{{- define "sandgate.tlsSecret" -}}
{{ .Values.tls.secretName | default (printf "%s-tls" (include "sandgate.name" .)) }}
{{- end }}

{{/* The volume's top directory is root's, so the gateway can make only one below it private. */}}
{{- define "sandgate.stateDir" -}}
/var/lib/sandgate/state
{{- end }}

{{/* The time to drain, and 15 seconds more. Templates can parse a duration only by adding it to a date. */}}
{{- define "sandgate.graceSeconds" -}}
{{- $drain := (.Values.config.limits | default dict).drain_time | default "30s" | toString -}}
{{- $start := toDate "2006-01-02" "2000-01-01" -}}
{{ sub (mustDateModify $drain $start | unixEpoch) (unixEpoch $start) | add 15 }}
{{- end }}

{{/* The gateway's configuration file. */}}
{{- define "sandgate.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if hasKey $config "state_dir" -}}
  {{- fail "config.state_dir is set by the chart: choose the volume under state" -}}
{{- end -}}
{{- $_ := set $config "state_dir" (include "sandgate.stateDir" .) -}}

{{- $listen := $config.listen | default dict -}}
{{- range list "http" "ssh" "tls_cert" "tls_key" "allow_plain_http" -}}
  {{- if hasKey $listen . -}}
    {{- fail (printf "config.listen.%s is set by the chart: use the values service, tls and ssh" .) -}}
  {{- end -}}
{{- end -}}
{{- $_ = set $listen "http" "0.0.0.0:7420" -}}
{{- if .Values.ssh.enabled -}}
  {{- $_ = set $listen "ssh" "0.0.0.0:7422" -}}
{{- end -}}
{{- if .Values.tls.enabled -}}
  {{- $_ = merge $listen (dict "tls_cert" "/tls/tls.crt" "tls_key" "/tls/tls.key") -}}
{{- else -}}
  {{- $_ = set $listen "allow_plain_http" true -}}
{{- end -}}
{{- $_ = set $config "listen" $listen -}}

{{- range $template := $config.templates -}}
  {{- if not (or .host .kubernetes) -}}
    {{- $_ = set . "kubernetes" dict -}}
  {{- end -}}
  {{- range .mounts -}}
    {{- if eq (toString .volume) (include "sandgate.claim" $) -}}
      {{- fail (printf "the template %v mounts %s, which holds the gateway's tokens and keys: use another claim" $template.name .volume) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- /* Helm reads a bare off as false. */ -}}
{{- range concat ($config.templates | default list) ($config.sandboxes | default list) -}}
  {{- if eq (toString .spawn_check) "false" -}}
    {{- $_ = set . "spawn_check" "off" -}}
  {{- end -}}
{{- end -}}
{{ toYaml $config }}
{{- end }}
