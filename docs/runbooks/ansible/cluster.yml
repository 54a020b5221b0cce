---
- name: Judge a stopped cluster
  hosts: brokers:controllers
  gather_facts: false
  roles:
    - kafsck_cluster
