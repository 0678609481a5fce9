# Never applied: kustomization.yaml copies its container and volume into the labelled workloads.
apiVersion: v1
kind: Pod
metadata:
  name: toolcast-sidecar-template
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  initContainers:
    - name: toolcast
      image: toolcast
      imagePullPolicy: IfNotPresent
      # Starts before the agent, stops after it, and does not keep a Job from completing.
      restartPolicy: Always
      args: [serve, --config, /etc/toolcast/toolcast.yaml]
      envFrom:
        # Yours to make: it holds TOOLCAST_BACKEND.
        - configMapRef:
            name: toolcast-env
        - secretRef:
            name: toolcast-secrets
            optional: true
      ports:
        - name: toolcast-admin
          containerPort: 14319
      startupProbe:
        httpGet: {path: /readyz, port: 14319}
        periodSeconds: 1
        failureThreshold: 30
      livenessProbe:
        httpGet: {path: /healthz, port: 14319}
        timeoutSeconds: 5
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        # A little above limits.memory in toolcast.yaml.
        limits: {memory: 160Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - name: toolcast-config
          mountPath: /etc/toolcast
          readOnly: true
  volumes:
    - name: toolcast-config
      configMap:
        name: toolcast
