---
- name: Recover a stopped cluster
  hosts: brokers:controllers
  gather_facts: false
  any_errors_fatal: true
  vars:
    # More arguments for the plan, such as [--lost-node, "1,3", --accept, data-loss].
    kafsck_plan_args: []
    # A plan that you have read. With it, nothing is planned or asked.
    kafsck_approved_plan: ""
  tasks:
    - name: Collect from every node
      ansible.builtin.import_role:
        name: kafsck_cluster
        tasks_from: collect

    - name: Name the plan
      run_once: true  # noqa: run-once[task]
      ansible.builtin.set_fact:
        kafsck_plan: "{{ kafsck_approved_plan or kafsck_cluster_folder ~ now(utc=true, fmt='/%Y%m%dT%H%M%S.plan') }}"

    - name: Plan on the control machine
      when: kafsck_approved_plan == ''
      run_once: true  # noqa: run-once[task]
      delegate_to: localhost
      vars:
        ansible_become: false
      block:
        - name: Run kafsck cluster plan
          ansible.builtin.command:
            argv: "{{ ['kafsck', 'cluster', 'plan', '--output', kafsck_plan] + kafsck_plan_args + kafsck_cluster_inventories }}"
          register: kafsck_planned
          changed_when: true

        - name: Show the plan
          ansible.builtin.debug:
            var: kafsck_planned.stdout_lines

        - name: Ask for approval
          ansible.builtin.pause:
            prompt: Type yes to apply this plan
          register: kafsck_answer

        - name: Stop without approval
          ansible.builtin.assert:
            that: kafsck_answer.user_input == 'yes'
            fail_msg: "No node was changed. To apply the plan later, add -e kafsck_approved_plan={{ kafsck_plan }}"
            quiet: true

    - name: Make a private folder on the node
      ansible.builtin.tempfile:
        state: directory
      register: kafsck_scratch

    - name: Carry out the node's part
      block:
        - name: Send the plan
          ansible.builtin.copy:
            src: "{{ kafsck_plan }}"
            dest: "{{ kafsck_scratch.path }}/plan"
            mode: "0600"

        - name: Apply
          ansible.builtin.command:
            argv: "{{ ['kafsck', 'cluster', 'apply', kafsck_scratch.path ~ '/plan'] + kafsck_args }}"
          register: kafsck_applied
          changed_when: true

        - name: Show what was done
          ansible.builtin.debug:
            var: kafsck_applied.stdout_lines
      always:
        - name: Remove the node's copy
          ansible.builtin.file:
            path: "{{ kafsck_scratch.path }}"
            state: absent

    - name: Verify the cluster
      ansible.builtin.import_role:
        name: kafsck_cluster
