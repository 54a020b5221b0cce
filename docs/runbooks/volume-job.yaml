---
# Holds one broker's volume for two hours, so that kubectl exec can run kafsck on it.
# ORDINAL stands for the pod's number. Change the image, the claim and the user to the broker's own.
apiVersion: batch/v1
kind: Job
metadata:
  name: kafsck-ORDINAL
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: kafsck
    spec:
      restartPolicy: Never
      containers:
        - name: kafsck
          image: registry.example.com/kafsck:1
          command: [sleep, "7200"]
          workingDir: /work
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
            - name: work
              mountPath: /work
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: data-kafka-ORDINAL
        - name: work
          emptyDir: {}
