{{- if .Values.vault.enabled -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "stampede.vaultName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stampede.labels" . | nindent 4 }}
spec:
  # Not headless: Vault's clients keep to one address, so the cluster spreads their connections.
  selector: {{- include "stampede.selector" . | nindent 4 }}
  ports:
    - {name: vault, port: 8200, targetPort: vault}
{{- end }}
