---
- name: Repair one broker at a time
  hosts: brokers
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  vars:
    # More arguments for repair alone, such as [--accept, bit-flip].
    kafsck_repair_args: []
    kafka_wait_tries: 180
    kafka_wait_seconds: 10
  tasks:
    - name: Look for damage
      ansible.builtin.command:
        argv: "{{ ['kafsck', 'verify'] + kafsck_args }}"
      register: kafsck_before
      check_mode: false
      changed_when: false
      failed_when: kafsck_before.rc not in [0, 1]

    - name: Mend a damaged broker
      when: kafsck_before.rc == 1 and not ansible_check_mode
      block:
        - name: Stop the broker
          ansible.builtin.command: "{{ kafka_stop_command }}"
          changed_when: true

        - name: Repair
          ansible.builtin.command:
            argv: "{{ ['kafsck', 'repair', '--apply'] + kafsck_args + kafsck_repair_args }}"
          register: kafsck_repair
          changed_when: true
          failed_when: kafsck_repair.rc not in [0, 1]

        - name: Show the repair
          ansible.builtin.debug:
            var: kafsck_repair.stdout_lines

        - name: Verify, and halt with the broker stopped if damage is left
          ansible.builtin.command:
            argv: "{{ ['kafsck', 'verify'] + kafsck_args }}"
          changed_when: false

        - name: Start the broker
          ansible.builtin.command: "{{ kafka_start_command }}"
          changed_when: true

        - name: Wait until every replica has caught up
          ansible.builtin.command: "{{ kafka_lagging_command }}"
          register: kafka_lagging
          changed_when: false
          until: kafka_lagging.rc == 0 and kafka_lagging.stdout == ''
          retries: "{{ kafka_wait_tries }}"
          delay: "{{ kafka_wait_seconds }}"
