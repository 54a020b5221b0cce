---
- name: Make a private folder on the control machine
  run_once: true  # noqa: run-once[task]
  delegate_to: localhost
  vars:
    ansible_become: false
  ansible.builtin.file:
    path: "{{ kafsck_cluster_folder }}"
    state: directory
    mode: "0700"

- name: Make a private folder on the node
  ansible.builtin.tempfile:
    state: directory
  register: kafsck_cluster_scratch
  ignore_unreachable: true
  any_errors_fatal: false

- name: Leave out a node that cannot be reached, which kafsck then names as unseen
  ansible.builtin.meta: end_host
  when: kafsck_cluster_scratch is unreachable

- name: Bring the node's inventory to the control machine
  block:
    - name: Collect
      ansible.builtin.command:
        argv: "{{ ['kafsck', 'cluster', 'collect', '--output', kafsck_cluster_scratch.path ~ '/inventory'] + kafsck_args }}"
      changed_when: false

    - name: Fetch
      ansible.builtin.fetch:
        src: "{{ kafsck_cluster_scratch.path }}/inventory"
        dest: "{{ kafsck_cluster_folder }}/{{ inventory_hostname }}.inventory"
        flat: true
      register: kafsck_cluster_fetched
  always:
    - name: Remove the node's copy
      ansible.builtin.file:
        path: "{{ kafsck_cluster_scratch.path }}"
        state: absent

- name: List the inventories of this run
  ansible.builtin.set_fact:
    kafsck_cluster_inventories: "{{ ansible_play_hosts | map('extract', hostvars, ['kafsck_cluster_fetched', 'dest']) | list }}"
