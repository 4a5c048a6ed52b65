{{- $secrets := include "stampede.secrets" . | fromYaml }}
{{- $usesGpu := ne .Values.engine "cpu" }}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- $tolerations := .Values.tolerations | default list }}
{{- $env := deepCopy (.Values.env | default dict) }}
{{- if $usesGpu }}
{{- $resources = mergeOverwrite $resources (dict "limits" (dict .Values.gpu.resource .Values.gpu.count)) }}
{{- $tolerations = concat $tolerations (.Values.gpu.tolerations | default list) }}
{{- else }}
{{- /* Where NVIDIA's runtime is the default, the pod would otherwise get every GPU. */}}
{{- $_ := set $env "NVIDIA_VISIBLE_DEVICES" "void" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "stampede.metadata" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  progressDeadlineSeconds: {{ add .Values.drainSeconds .Values.startupSeconds .Values.minReadySeconds 300 }}
  # An old pod goes first, and its GPU passes to the new one.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {{- include "stampede.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stampede.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: {{ .Values.mountServiceAccountToken | default false }}
      # Links would set STAMPEDE_* variables, which the server reads as flags.
      enableServiceLinks: false
      # The server is gone 25 s after its drain delay.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      {{- if and $usesGpu .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ .Values.gpu.runtimeClassName | quote }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      nodeSelector: {{- merge (dict "kubernetes.io/arch" "amd64") (.Values.nodeSelector | default dict) | toYaml | nindent 8 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          # A hard rule would count nodes with no free GPU, and could leave a pod pending.
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "stampede.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "stampede.args" . | nindent 12 }}
          {{- with $env }}
          env:
            {{- range $name, $value := . }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 9464}
            {{- if .Values.vault.enabled }}
            - {name: vault, containerPort: 8200}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div .Values.startupSeconds 2 }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          # Whole folders, since a subPath mount never sees an update.
          volumeMounts:
            {{- range $folder, $_ := $secrets }}
            - {name: {{ $folder }}, mountPath: /etc/stampede/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $folder, $name := $secrets }}
        - name: {{ $folder }}
          secret: {secretName: {{ $name | quote }}, defaultMode: 0440}
        {{- end }}
