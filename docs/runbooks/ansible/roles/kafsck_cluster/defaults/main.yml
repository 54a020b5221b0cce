---
# Where the control machine keeps inventories and plans. They hold the metadata's secrets.
kafsck_cluster_folder: "{{ playbook_dir }}/kafsck-cluster"
