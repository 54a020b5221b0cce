---
- name: Verify every broker
  hosts: brokers
  gather_facts: false
  tasks:
    - name: Run kafsck verify
      ansible.builtin.command:
        argv: "{{ ['kafsck', 'verify', '--format', 'json'] + kafsck_args }}"
      register: kafsck_run
      check_mode: false
      changed_when: false
      failed_when: false
      ignore_unreachable: true

    - name: Keep the result
      vars:
        objects: "{{ kafsck_run.stdout | default('') | split('\n') | select | map('from_json') | list }}"
      ansible.builtin.set_fact:
        kafsck_result:
          status: "{{ {0: 'healthy', 1: 'damaged'}.get(kafsck_run.rc | default(2), 'not-checked') }}"
          summary: "{{ objects | selectattr('type', 'eq', 'summary') | first | default({}) }}"
          findings: "{{ objects | selectattr('type', 'eq', 'finding') | rejectattr('severity', 'eq', 'note') | list }}"
          messages: "{{ kafsck_run.stderr | default('') or (kafsck_run.msg | default('') if not objects else '') }}"

    - name: Gather one report
      run_once: true  # noqa: run-once[task]
      vars:
        results: "{{ ansible_play_hosts | map('extract', hostvars, 'kafsck_result') | list }}"
        report: "{{ dict(ansible_play_hosts | zip(results)) }}"
        report_file: "{{ kafsck_report | default(playbook_dir ~ '/kafsck-report.json') }}"
        unwell: "{{ report | dict2items | rejectattr('value.status', 'eq', 'healthy') | map(attribute='key') | list }}"
      block:
        - name: Write the report
          delegate_to: localhost
          vars:
            ansible_become: false
          ansible.builtin.copy:
            content: "{{ report | to_nice_json }}\n"
            dest: "{{ report_file }}"
            mode: "0644"

        - name: Fail unless every broker is healthy
          ansible.builtin.assert:
            that: unwell | length == 0
            fail_msg: "Damaged or not checked: {{ unwell | join(', ') }}. See {{ report_file }}"
            quiet: true
