# The configuration of each node in docker-compose.yml's profile "cluster".
data-dir: /var/lib/tailrace
listen: 0.0.0.0:8300
api:
  token: ${DEMO_TOKEN}
cluster:
  etcd: ["etcd:2379"]
  node: ${DEMO_NODE}
  advertise: ${DEMO_NODE}:8300
sources:
  shop:
    uri: mysql://root@source
changefeeds:
  reporting:
    source: shop
    tables: ["shop.*"]
    sink:
      uri: mysql://root@target
  events:
    source: shop
    tables: ["shop.*"]
    sink:
      uri: kafka://kafka:9092
      schemas: false
      partitions: 3
      delivery: exactly-once
