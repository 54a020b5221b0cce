---
# A patch for the brokers' StatefulSet:
#   kubectl patch statefulset kafka --patch-file init-container.yaml
# Change the image, the volume's name and paths, and the user to the broker's own.
spec:
  template:
    spec:
      initContainers:
        - name: kafsck
          image: registry.example.com/kafsck:1
          # The volume's root takes the undo files, and may hold lost+found. log.dirs is a folder in it.
          command: [kafsck-prestart, /var/lib/kafka, /var/lib/kafka/data]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: data
              mountPath: /var/lib/kafka
