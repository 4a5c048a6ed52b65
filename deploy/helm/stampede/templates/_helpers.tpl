{{- define "stampede.name" -}}
{{- $name := ternary .Release.Name (printf "%s-stampede" .Release.Name) (contains "stampede" .Release.Name) -}}
{{ $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "stampede.vaultName" -}}
{{ include "stampede.name" . | trunc 57 | trimSuffix "-" }}-vault
{{- end }}

{{- define "stampede.selector" -}}
app.kubernetes.io/name: stampede
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "stampede.labels" -}}
{{ include "stampede.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Ends inside `labels`, so that a template can add to them. */}}
{{- define "stampede.metadata" -}}
metadata:
  name: {{ include "stampede.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stampede.labels" . | nindent 4 }}
{{- end }}

{{/* Maps each folder under /etc/stampede, which is also a volume's name, to its Secret. */}}
{{- define "stampede.secrets" -}}
{{- range $index, $name := .Values.secrets.keys }}
keys-{{ $index }}: {{ $name | quote }}
{{- end }}
{{- if not .Values.insecure }}
tls: {{ .Values.secrets.tls | quote }}
access: {{ .Values.secrets.access | quote }}
{{- with .Values.secrets.clientCa }}
client-ca: {{ . | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "stampede.args" -}}
- --listen={{ .Values.bindAddress }}:50051
- --http-listen={{ .Values.bindAddress }}:9464
{{- if .Values.vault.enabled }}
- --vault-listen={{ .Values.bindAddress }}:8200
- {{ print "--vault-mount=" .Values.vault.mount | quote }}
{{- end }}
- --drain-delay={{ .Values.drainSeconds }}s
- --engine={{ .Values.engine }}
{{- if eq .Values.engine "auto" }}
{{- /* Naming the devices keeps auto from falling back to the CPU. */}}
- --devices={{ until (int .Values.gpu.count) | join "," }}
{{- end }}
{{- range $index, $_ := .Values.secrets.keys }}
- --keys=/etc/stampede/keys-{{ $index }}
{{- end }}
{{- if .Values.insecure }}
- --insecure
{{- else }}
- --tls-cert=/etc/stampede/tls/tls.crt
- --tls-key=/etc/stampede/tls/tls.key
- --access=/etc/stampede/access/access.yaml
{{- if .Values.secrets.clientCa }}
- --tls-client-ca=/etc/stampede/client-ca/ca.crt
{{- end }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ . | quote }}
{{- end }}
{{- end }}
