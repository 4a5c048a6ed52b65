# An application with the agent beside it, for Kubernetes 1.29 or later. See docs/agent.md.
apiVersion: v1
kind: Pod
metadata: {name: application}
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    fsGroup: 65532 # Every container joins this group, and so may connect.
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # Only PKCS#11 needs this one.
    - name: module
      image: REGISTRY/stampede:0.1.0
      command: [install, -m, "555", /opt/stampede/lib/libstampede-pkcs11.so, /opt/pkcs11/]
      # Where NVIDIA's runtime is the default, the container would otherwise get every GPU.
      env: &no-gpu [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
      securityContext: &confined
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
      volumeMounts: [{name: module, mountPath: /opt/pkcs11}]
    - name: agent
      image: REGISTRY/stampede:0.1.0
      restartPolicy: Always # It starts before the application, and stops after it.
      command: [stampede, agent]
      args:
        - --server=stampede.signing.svc:50051
        - --tls-ca=/etc/stampede/ca.crt
        - --tls-cert=/etc/stampede/tls.crt
        - --tls-key=/etc/stampede/tls.key
        - --group=65532
        - --http-listen=0.0.0.0:9465
      env: *no-gpu
      startupProbe: {httpGet: {path: /readyz, port: 9465}, periodSeconds: 1, failureThreshold: 60}
      livenessProbe: {httpGet: {path: /healthz, port: 9465}, timeoutSeconds: 5}
      securityContext: *confined
      volumeMounts:
        - {name: socket, mountPath: /run/stampede-agent}
        - {name: identity, mountPath: /etc/stampede, readOnly: true}
  containers:
    - name: application
      image: REGISTRY/application
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: socket, mountPath: /run/stampede-agent}
        - {name: module, mountPath: /opt/pkcs11, readOnly: true}
  volumes:
    - {name: socket, emptyDir: {}}
    - {name: module, emptyDir: {}}
    - {name: identity, secret: {secretName: stampede-identity, defaultMode: 0440}}
