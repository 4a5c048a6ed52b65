{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "stampede.metadata" . }}
spec:
  podSelector:
    matchLabels: {{- include "stampede.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 50051}{{ if .Values.vault.enabled }}, {port: 8200}{{ end }}]
      from: {{- toYaml .Values.networkPolicy.grpcFrom | nindent 8 }}
    - ports: [{port: 9464}]
      from: {{- toYaml .Values.networkPolicy.httpFrom | nindent 8 }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
