---
- name: Collect from every node
  ansible.builtin.import_tasks: collect.yml

- name: Judge on the control machine
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  block:
    - name: Run kafsck cluster verify
      ansible.builtin.command:
        argv: "{{ ['kafsck', 'cluster', 'verify'] + kafsck_cluster_inventories }}"
      register: kafsck_cluster_verdict
      changed_when: false
      failed_when: kafsck_cluster_verdict.rc not in [0, 1]

    - name: Show the verdict
      ansible.builtin.debug:
        var: kafsck_cluster_verdict.stdout_lines

    - name: Fail unless it is good
      ansible.builtin.assert:
        that: kafsck_cluster_verdict.rc == 0
        fail_msg: Do not start the cluster yet. The verdict above says why.
        quiet: true
