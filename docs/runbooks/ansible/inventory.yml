---
all:
  vars:
    # Root can stop the service. Files that kafsck rewrites keep their owner.
    ansible_become: true
    # What to read, and how gently: arguments for every kafsck command on a node.
    kafsck_args: [--config, /etc/kafka/server.properties, --max-rate, 200MiB]
brokers:
  hosts:
    broker1.example.com:
    broker2.example.com:
    broker3.example.com:
  vars:
    kafka_stop_command: systemctl stop kafka
    kafka_start_command: systemctl start kafka
    # Must succeed and print nothing once every replica has caught up.
    kafka_lagging_command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server {{ inventory_hostname }}:9092
      --describe --under-replicated-partitions
# Controllers that are not brokers, if you have any.
controllers:
  hosts: {}
