# Any node answers for the whole cluster.
apiVersion: v1
kind: Service
metadata:
  name: tailrace
  labels: {app.kubernetes.io/name: tailrace}
spec:
  selector: {app.kubernetes.io/name: tailrace}
  ports:
    - {name: http, port: 8300, targetPort: http}
---
# Each node's /metrics are its own, so Prometheus scrapes the endpoints of this one.
apiVersion: v1
kind: Service
metadata:
  name: tailrace-nodes
  labels: {app.kubernetes.io/name: tailrace}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tailrace}
  ports:
    - {name: http, port: 8300, targetPort: http}
