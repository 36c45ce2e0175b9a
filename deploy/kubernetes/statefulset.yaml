apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tailrace
  labels: {app.kubernetes.io/name: tailrace}
spec:
  serviceName: tailrace-nodes
  replicas: 3
  podManagementPolicy: Parallel # no node needs another to start; updates still go one by one
  minReadySeconds: 10
  # A node keeps nothing that the sinks and the sources lack, but for its dead letters.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/name: tailrace}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tailrace}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tailrace}
      containers:
        - name: tailrace
          image: tailrace
          args: [run, -c, /etc/tailrace/tailrace.yaml, --log-format=json]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: http, containerPort: 8300}
          # Neither probe depends on a source or a sink, and an outage of etcd restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          # A limit on CPU could keep a node from renewing its lease.
          resources:
            requests: {cpu: "1", memory: 896Mi}
            limits: {memory: 896Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tailrace, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/tailrace, readOnly: true}
            - {name: data, mountPath: /var/lib/tailrace}
      volumes:
        - name: config
          configMap: {name: tailrace}
        - name: secrets
          secret: {secretName: tailrace, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
