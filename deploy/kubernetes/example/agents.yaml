apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-agent
  labels:
    toolcast/sidecar: "true"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: demo-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: demo-agent
    spec:
      containers:
        - name: agent
          image: toolcast
          imagePullPolicy: IfNotPresent
          args: [demo, --send-to, "http://127.0.0.1:4317"]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: demo-batch
  labels:
    toolcast/sidecar: "true"
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: agent
              image: toolcast
              imagePullPolicy: IfNotPresent
              args: [demo, --send-to, "http://127.0.0.1:4317", --once]
