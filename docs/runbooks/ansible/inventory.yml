---
brokers:
  hosts:
    broker1.example.com:
    broker2.example.com:
    broker3.example.com:
  vars:
    # Root can stop the service. Files that kafsck rewrites keep their owner.
    ansible_become: true
    # What to check, and how gently: arguments for both verify and repair.
    kafsck_args: [--config, /etc/kafka/server.properties, --max-rate, 200MiB]
    kafka_stop_command: systemctl stop kafka
    kafka_start_command: systemctl start kafka
    # Must succeed and print nothing once every replica has caught up.
    kafka_lagging_command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server {{ inventory_hostname }}:9092
      --describe --under-replicated-partitions
