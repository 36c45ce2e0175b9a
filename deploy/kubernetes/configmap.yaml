apiVersion: v1
kind: ConfigMap
metadata:
  name: tailrace
  labels: {app.kubernetes.io/name: tailrace}
data:
  tailrace.yaml: |
    data-dir: /var/lib/tailrace/data
    listen: ":8300"
    # statefulset.yaml's memory is at least 1.5 times this and 64Mi, and its volume is larger than disk-quota.
    memory-quota: 512MiB
    disk-quota: 16GiB
    api:
      token: ${file:/run/secrets/tailrace/api-token}
      hosts: [tailrace]
    cluster:
      etcd: ["etcd-0.etcd:2379", "etcd-1.etcd:2379", "etcd-2.etcd:2379"]
      node: ${POD_NAME}
      advertise: "[${POD_IP}]:8300"
    sources:
      shop:
        uri: mysql://cdc:${file:/run/secrets/tailrace/source-password}@shop-mysql:3306
    changefeeds:
      reporting:
        source: shop
        tables: ["shop.*"]
        sink:
          uri: mysql://writer:${file:/run/secrets/tailrace/target-password}@reporting-mysql:3306
