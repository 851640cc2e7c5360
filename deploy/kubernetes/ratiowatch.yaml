# Edit the config and the image, then:
#   kubectl create secret generic ratiowatch --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply --filename deploy/kubernetes
apiVersion: v1
kind: ConfigMap
metadata:
  name: ratiowatch
data:
  ratiowatch.yaml: |
    source:
      kafka:
        bootstrap_servers: kafka:9092
        topics: [sensors]
    events:
      key: machine
      time: time
      channels: [flow, pressure]
    sinks:
      - log: {}
      - alertmanager: {url: "http://alertmanager:9093"}
    http:
      listen: 0.0.0.0:9464
      token: {env: RATIOWATCH_TOKEN}
---
# State lives in Kafka, so workers need no volume and no lasting name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ratiowatch
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: ratiowatch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ratiowatch}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A worker saves its state before it leaves.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      # numba reads only a cache that it could write to, so the image's compiled engine is copied to a volume.
      initContainers:
        - name: compiled
          image: ratiowatch:0.1.0
          command: [cp, -R, /var/cache/ratiowatch/., /compiled]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: compiled, mountPath: /compiled}
      containers:
        - name: ratiowatch
          image: ratiowatch:0.1.0
          ports:
            - {name: http, containerPort: 9464}
          env:
            - name: RATIOWATCH_TOKEN
              valueFrom:
                secretKeyRef: {name: ratiowatch, key: token}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          # /healthz fails only if the loop has stalled. An outage of Kafka fails /readyz, and restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ratiowatch, readOnly: true}
            - {name: compiled, mountPath: /var/cache/ratiowatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: ratiowatch}}
        - {name: compiled, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# Headless, so that Prometheus finds each worker, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: ratiowatch
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: ratiowatch}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ratiowatch
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: ratiowatch}
